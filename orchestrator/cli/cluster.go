package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
)

func (a *app) clusterCommand() *cobra.Command {
	var (
		account string
		routes  []string
	)
	initialise := a.command("init DIR", "Make a cluster's keys, and the configuration with which NATS admits them",
		"kraal cluster init keys --route nats-1:6222,nats-2:6222,nats-3:6222",
		func(_ context.Context, args []string) error {
			files, err := node.Provision(args[0], account, routes)
			if err != nil {
				return err
			}
			return a.print(files, func() { a.say("%s", strings.Join(files, "\n")) })
		})
	initialise.Flags().StringVar(&account, "account", "kraal", "the NATS account's `name`; each is a Kraal of its own")
	initialise.Flags().StringSliceVar(&routes, "route", nil, "each `HOST:PORT` at which the NATS servers reach one another")
	return group("cluster", "Set up Kraal on external NATS", initialise)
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
