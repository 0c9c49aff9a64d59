package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
)

// budgetFlags binds --PREFIX-turns, -tokens and -time.
func budgetFlags(cmd *cobra.Command, prefix, whose string, b *api.Budget) {
	flags := cmd.Flags()
	flags.IntVar(&b.Turns, prefix+"-turns", 0, "the most calls of a model "+whose)
	flags.Int64Var(&b.Tokens, prefix+"-tokens", 0, "the most tokens, not counting cached ones, "+whose)
	durationFlag(cmd, &b.Time, prefix+"-time", "the most running `time` with a model "+whose)
}

func (a *app) raiseCommand() *cobra.Command {
	var r api.Raise
	cmd := a.command("raise ID", "Raise a job's budget, and let it go on", "kraal job raise 3f2a9c1e --max-turns 400",
		func(ctx context.Context, args []string) error {
			r.ID = args[0]
			return work(ctx, a, api.RaiseBudget, r, a.printOutcome)
		})
	budgetFlags(cmd, "max", "for the job in all", &r.Budget)
	return cmd
}

func describeBudget(b api.Budget) string {
	var limits []string
	if b.Turns > 0 {
		limits = append(limits, count(b.Turns, "turn"))
	}
	if b.Tokens > 0 {
		limits = append(limits, count(int(b.Tokens), "token"))
	}
	if b.Time > 0 {
		limits = append(limits, b.Time.String())
	}
	return strings.Join(limits, ", ")
}
