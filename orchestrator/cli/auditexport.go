package cli

import (
	"context"
	"io"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/wholefile"
)

func (a *app) exportCommand() *cobra.Command {
	var job, path string
	cmd := a.command("export", "Write one job's history and files as a bundle that can be checked offline", "kraal audit export --job 3f2a9c1e -o job.tar",
		func(ctx context.Context, _ []string) error {
			if job == "" || path == "" {
				return usagef("kraal audit export needs --job and -o")
			}
			client, err := a.connect()
			if err != nil {
				return err
			}
			file, err := wholefile.Create(path)
			if err != nil {
				return problem.New(problem.Invalid, "cannot write the bundle: %v", err).WithHint("give -o a file in a folder that exists")
			}
			defer file.Close()
			progress, done := a.progress()
			seal, err := audit.Export(ctx, client, job, file, progress)
			for tries := 1; problem.Is(err, problem.Conflict) && tries < 5; tries++ { // the job is running
				if _, err = file.Seek(0, io.SeekStart); err == nil {
					err = file.Truncate(0)
				}
				if err == nil {
					seal, err = audit.Export(ctx, client, job, file, progress)
				}
			}
			if done(); err != nil {
				return err
			}
			if err := file.Commit(); err != nil {
				return err
			}
			return a.print(map[string]any{"path": path, "job": seal.Bundle.Job, "events": seal.Bundle.Count, "root": seal.Root}, func() {
				a.say("wrote %s, with the %s of job %s", path, count(seal.Bundle.Count, "event"), api.ShortID(seal.Bundle.Job))
			})
		})
	cmd.Flags().StringVar(&job, "job", "", "the job's `id`")
	cmd.Flags().StringVarP(&path, "out", "o", "", "the `file` to write")
	return cmd
}
