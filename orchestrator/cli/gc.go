package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) gcCommand() *cobra.Command {
	var (
		cmd   *cobra.Command
		erase api.Erase
		age   api.Duration
	)
	cmd = a.command("gc", "Free space; with --job or --older-than, erase finished jobs' files for good", "kraal gc --older-than 30d\nkraal gc --job 3f2a9c1e",
		func(ctx context.Context, _ []string) (err error) {
			if erase.Agent = a.agent; cmd.Flags().Changed("older-than") {
				erase.OlderThan = &age
			}
			var erased api.Count
			if erase.OlderThan != nil || cmd.Flags().Changed("job") {
				erased, err = call(ctx, a, api.EraseJobs, erase)
			}
			var freed int64
			for swept, first := (api.Swept{}), true; (first || swept.More) && err == nil; first = false {
				waited := swept.Paused
				if swept, err = call(ctx, a, api.Sweep, api.SweepRequest{Continue: !first}); swept.Paused && !waited {
					a.note("waiting for a backup to end")
				}
				freed += swept.Bytes
			}
			if err != nil {
				return err
			}
			return a.print(map[string]any{"erased_jobs": erased.Jobs, "freed_bytes": freed}, func() {
				a.say("erased the files of %s, and freed %s", count(erased.Jobs, "job"), count(int(freed), "byte"))
			})
		})
	cmd.Flags().StringVar(&erase.ID, "job", "", "erase the job with this `id`, and its children")
	durationFlag(cmd, &age, "older-than", "erase the jobs that finished at least this `time` ago")
	cmd.MarkFlagsMutuallyExclusive("job", "older-than")
	return cmd
}
