package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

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
