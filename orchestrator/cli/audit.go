package cli

import (
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Read and verify the history", a.auditLogCommand(), a.verifyCommand())
}

func (a *app) auditLogCommand() *cobra.Command {
	var (
		filter audit.Filter
		follow bool
	)
	cmd := a.command("log", "Print the events, one a line", "kraal audit log --job 3f2a9c1e\nkraal audit log --type skill --follow --json",
		func(ctx context.Context, _ []string) error {
			client, err := a.connect()
			if err == nil && filter.Job != "" {
				var job api.Job
				job, err = call(ctx, a, api.ShowJob, api.ShowRequest{ID: filter.Job, Brief: true})
				filter.Job = job.ID
			}
			if err != nil {
				return err
			}
			return audit.Log(ctx, client.Log(), filter, follow, func(e events.Event) error { return a.print(e, func() { a.printEvent(e) }) })
		})
	cmd.Flags().StringVar(&filter.Job, "job", "", "only the events of the job with this `id`")
	cmd.Flags().StringVar(&filter.Type, "type", "", "only events of this `type`, such as job.failed, or of all under job")
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on with new events")
	return cmd
}

func (a *app) printEvent(e events.Event) {
	data, _ := json.Marshal(e.Data) // it was decoded from JSON
	detail := strings.TrimSuffix(library.Clip(string(data), 100), "{}")
	if e.Reason != "" {
		detail = "(" + e.Reason + ") " + detail
	}
	a.say("%6d  %s  %-18s %-8s  %s", e.Seq, clock(e.Time), e.Type, api.ShortID(e.Job), oneLine(e.Actor+" "+detail))
}

func (a *app) verifyCommand() *cobra.Command {
	return a.command("verify", "Replay the log, and check it and the server's state", "kraal audit verify", func(ctx context.Context, _ []string) error {
		client, err := a.connect()
		if err != nil {
			return err
		}
		verdict, err := audit.Verify(ctx, client)
		if err != nil {
			return err
		}
		err = a.print(verdict, func() {
			if verdict.OK {
				a.say("ok: %s, root %s", count(int(verdict.Events), "event"), verdict.Root)
			} else {
				a.fail(verdict.Error)
			}
		})
		if err == nil && !verdict.OK {
			return exitFailure
		}
		return err
	})
}
