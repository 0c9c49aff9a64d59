package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/sandbox"
)

// checkup is what doctor prints.
type checkup struct {
	Data string `json:"data"`
	sandbox.Diagnosis
	Server  string          `json:"server"` // empty if none is running
	Workers []member        `json:"workers"`
	NATS    []stream.Server `json:"nats,omitempty"` // if it is external
}

func (a *app) doctorCommand() *cobra.Command {
	cmd := a.command("doctor", "Start a real sandbox, and report what works and how to mend the rest", "kraal doctor",
		func(ctx context.Context, _ []string) error {
			c, err := a.examine(ctx)
			if err == nil {
				err = a.print(c, func() { a.printCheckup(c) })
			}
			if err == nil && c.Tier == "" {
				return exitFailure
			}
			return err
		})
	a.sandboxFlag(cmd)
	return cmd
}

func (a *app) examine(ctx context.Context) (c checkup, err error) {
	dir, settings, err := a.settings()
	if err != nil {
		return c, err
	}
	c = checkup{Data: string(dir), Server: a.server, Workers: []member{}}
	if err := a.examineServer(ctx, dir, &c); err != nil {
		return c, err
	}
	config := settings.SandboxConfig(string(dir))
	if err := os.MkdirAll(dir.Work(), 0o700); err != nil {
		return c, err
	}
	if config.Dir, err = os.MkdirTemp(dir.Work(), "doctor"); err != nil {
		return c, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(config.Dir)) }()
	box, err := sandbox.New(config)
	if err != nil {
		return c, err
	}
	c.Diagnosis, err = box.Diagnose(ctx)
	return c, errors.Join(err, box.Close())
}

func (a *app) examineServer(ctx context.Context, dir datadir.Dir, c *checkup) error {
	cluster, err := dir.Cluster()
	if server, _, _ := dir.Server(); server != nil {
		c.Server = cmp.Or(c.Server, server.URL)
	}
	if c.Server = datadir.Redacted(cmp.Or(c.Server, cluster.Server)); c.Server == "" || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 15*time.Second, problem.New(problem.Unavailable, "no node leads at %s", c.Server).
		WithHint("check that `kraal serve` runs, and two of the three NATS servers"))
	defer cancel()
	if c.Workers, err = a.members(ctx); err == nil && cmp.Or(a.server, cluster.Server) != "" {
		c.NATS, err = call(ctx, a, api.ListServers, api.None{})
	}
	return err
}

func describeServer(s stream.Server) string {
	state := "current"
	if s.Leading {
		state = "leads the log"
	} else if !s.Current {
		state = "down or behind"
	}
	if !s.Seen {
		return fmt.Sprintf("%s: %s; cannot see whether it syncs every write", s.Name, state)
	}
	return fmt.Sprintf("%s: %s; syncs every write: %t; %d MiB used", s.Name, state, s.SyncAlways, s.Used>>20)
}

func (a *app) printCheckup(c checkup) {
	a.field("data", c.Data)
	if c.Server == "" {
		a.field("server", "none; the next command starts one")
	} else {
		a.field("server", c.Server+", with "+count(len(c.Workers), "worker"))
	}
	for _, m := range c.Workers {
		if m.Node != nil {
			a.field("node", m.Name+": "+m.role())
		}
	}
	for _, server := range c.NATS {
		a.field("nats", describeServer(server))
	}
	if c.Tier == "" {
		a.field("sandbox", "none starts, so scripts are refused")
	}
	a.field("sandbox", string(c.Tier))
	for _, refusal := range c.Refused {
		a.field("", "not "+string(refusal.Tier)+": "+refusal.Reason+"\nfix: "+refusal.Fix)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Limits)) {
		how := "enforced"
		if c.Limits[name].Polled {
			how = "polled"
		}
		a.field(name, c.Limits[name].Value+", "+how)
	}
	for _, interpreter := range c.Interpreters {
		if interpreter.Reason != "" {
			a.field(interpreter.Name, interpreter.Reason+"\nfix: "+interpreter.Fix)
		} else {
			a.field(interpreter.Name, interpreter.Path+" "+interpreter.Version)
		}
	}
}
