package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/worker"
)

func (a *app) workerCommand() *cobra.Command {
	var config worker.Config
	cmd := a.command("worker", "Run jobs for a server, until it is told to stop", "kraal worker --slots 4",
		func(ctx context.Context, _ []string) error {
			dir, settings, err := a.settings()
			if err != nil {
				return err
			}
			if config.Slots < 0 {
				return usagef("--slots cannot be negative")
			}
			a.role = api.Worker
			client, err := a.connect()
			if err != nil {
				return err
			}
			config.Dir, config.Logger = dir.Work(), a.logger()
			config.Slots, config.Drain = cmp.Or(config.Slots, settings.Slots), time.Duration(settings.ShutdownGrace)
			w := worker.New(client, config)
			if err := w.RunSteps(settings.SandboxConfig(string(dir))); err != nil {
				return err
			}
			extensions, err := node.StartOnWorker(ctx, client, config.Logger, a.extensions...)
			if err != nil {
				return err
			}
			defer extensions.Close()
			if err := node.RunModels(w, settings.Models, node.ModelProviders(extensions)); err != nil {
				return err
			}
			return w.Run(untilSignal(ctx))
		})
	cmd.Flags().IntVar(&config.Slots, "slots", 0, "how many jobs run at once (default 8, or 2 for each CPU)")
	cmd.Flags().StringVar(&config.Name, "name", "", "a name that no other running worker has (default random)")
	cmd.AddCommand(a.workerListCommand())
	a.sandboxFlag(cmd)
	return cmd
}

func (a *app) workerListCommand() *cobra.Command {
	return a.command("list", "List the nodes and workers that are alive, with who leads and who lags", "kraal worker list",
		func(ctx context.Context, _ []string) error {
			members, err := a.members(ctx)
			if err != nil {
				return err
			}
			return a.print(members, func() {
				table(&a.printer, "", "NAME\tROLE\tRUNS\tSEEN", func(m member) []any {
					return []any{m.Name, m.role(), strings.Join(m.Kinds, ", "), clock(m.SeenAt)}
				})(members)
			})
		})
}

// member is a line of `worker list`. Every node is a worker too.
type member struct {
	api.WorkerInfo
	Node *api.NodeInfo `json:"node,omitempty"`
}

func (m member) role() string {
	switch {
	case m.Node == nil:
		return "worker"
	case m.Node.Leading:
		return "leader"
	}
	return fmt.Sprintf("standby, %s behind", count(int(m.Node.Lag), "event"))
}

func (a *app) members(ctx context.Context) ([]member, error) {
	nodes, err := call(ctx, a, api.ListNodes, api.None{})
	if err != nil {
		return nil, err
	}
	workers, err := call(ctx, a, api.ListWorkers, api.None{})
	members := []member{}
	for _, node := range nodes {
		members = append(members, member{api.WorkerInfo{Name: node.Name, Kinds: []string{}, SeenAt: node.SeenAt}, &node})
	}
	for _, worker := range workers {
		if i := slices.IndexFunc(members, func(m member) bool { return m.Name == worker.Name }); i >= 0 {
			members[i].Kinds, members[i].Platform = worker.Kinds, worker.Platform
		} else {
			members = append(members, member{WorkerInfo: worker})
		}
	}
	return members, err
}
