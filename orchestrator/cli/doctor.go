package cli

import (
	"context"
	"errors"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/sandbox"
)

// checkup is what doctor prints.
type checkup struct {
	Data string `json:"data"`
	sandbox.Diagnosis
	Server  string           `json:"server"` // empty if none is running
	Workers []api.WorkerInfo `json:"workers"`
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
	c = checkup{Data: string(dir), Server: a.server, Workers: []api.WorkerInfo{}}
	if server, _, _ := dir.Server(); server != nil && a.server == "" {
		c.Server = server.URL
	}
	if c.Server != "" {
		if c.Workers, err = call(ctx, a, api.ListWorkers, api.None{}); err != nil {
			return c, err
		}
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

func (a *app) printCheckup(c checkup) {
	a.field("data", c.Data)
	if c.Server == "" {
		a.field("server", "none; the next command starts one")
	} else {
		a.field("server", c.Server+", with "+count(len(c.Workers), "worker"))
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
