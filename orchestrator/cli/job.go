package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) jobCommand() *cobra.Command {
	return group("job", "Submit, watch and steer jobs",
		a.submitCommand(), a.listCommand(), a.showCommand(), a.waitCommand(), a.logsCommand(), a.inboxCommand(),
		a.stopCommand(), a.retryCommand(), a.sendCommand(), a.approveCommand(), a.rejectCommand(), a.raiseCommand(), a.respawnCommand(), a.forkCommand(),
		a.filesCommand(), a.checkoutCommand(), a.diffCommand(),
	)
}

func filterFlags(cmd *cobra.Command, f *api.Filter) {
	wordFlag(cmd, &f.Status, "status", "only jobs with this status", api.Statuses()...)
	cmd.Flags().StringVar(&f.Skill, "skill", "", "only jobs that use the skill `NAME[@DIGEST]`")
}

func (a *app) listCommand() *cobra.Command {
	var r api.ListRequest
	cmd := a.command("list", "List jobs, newest first: every agent's, unless one is named", "kraal job list --status failed --skill xlsx",
		func(ctx context.Context, _ []string) error {
			r.Agent, r.Brief = a.agent, !a.json
			return show(ctx, a, api.ListJobs, r, table(&a.printer, "no jobs", "ID\tSTATUS\tAGENT\tCREATED\tTITLE", func(job api.Job) []any {
				return []any{api.ShortID(job.ID), job.Status, job.Agent, clock(job.CreatedAt), title(job)}
			}))
		})
	filterFlags(cmd, &r.Filter)
	cmd.Flags().IntVar(&r.Limit, "limit", 50, "the most jobs to list")
	cmd.Flags().StringVar(&r.Before, "before", "", "list those older than this `job`")
	return cmd
}

func title(job api.Job) string {
	firstStep := ""
	if len(job.Steps) > 0 {
		firstStep = stepLabel(job.Steps[0])
	}
	return brief(cmp.Or(job.Title, job.Task, job.Template, firstStep, job.Kind))
}

func (a *app) showCommand() *cobra.Command {
	return a.command("show ID", "Show a job, its steps and its artifacts", "kraal job show 3f2a9c1e", func(ctx context.Context, args []string) error {
		return show(ctx, a, api.ShowJob, api.ShowRequest{ID: args[0]}, a.printJob)
	})
}

func (a *app) printJob(job api.Job) {
	a.field("id", job.ID)
	a.field("status", strings.TrimSuffix(string(job.Status)+": "+job.Why, ": "))
	a.field("agent", job.Agent)
	a.field("kind", job.Kind)
	a.field("title", job.Title)
	a.field("task", job.Task)
	a.field("template", job.Template)
	a.field("schedule", job.Schedule)
	a.field("continues", job.Origin)
	a.field("created", fmt.Sprintf("%s (event %d)", clock(job.CreatedAt), job.Seq))
	a.field("finished", clock(job.FinishedAt))
	if job.Attempt > 1 || job.MaxAttempts > 1 {
		a.field("attempt", fmt.Sprintf("%d (up to %d in a row)", job.Attempt, job.MaxAttempts))
	}
	a.printTalk(job)
	for _, step := range job.Steps {
		line := fmt.Sprintf("%s: %s (event %d)", stepLabel(step), step.Status, step.Seq)
		if step.Receipt != nil {
			line += ", sandbox " + step.Receipt.Tier
		}
		a.field(fmt.Sprint("step ", step.Number), line)
	}
	a.field("question", job.Question)
	if job.Approval != nil {
		a.field("approve?", job.Approval.Tool+" "+string(job.Approval.Args))
		a.field("version", fmt.Sprint(job.Version))
	}
	if job.Error != nil {
		a.field("error", explain(job.Error))
	}
	if reply, ok := modelReply(job); ok {
		a.field("result", reply)
	} else if job.Kind != api.KindSteps && string(job.Result) != "null" {
		a.field("result", string(job.Result))
	}
	for _, artifact := range job.Artifacts {
		a.field("artifact", fmt.Sprintf("%s (%s, %s)", artifact.Path, count(int(artifact.Size), "byte"), artifact.MediaType))
	}
	if job.Erased {
		a.field("files", "erased")
	}
}

func (a *app) waitCommand() *cobra.Command {
	return a.command("wait ID", "Wait until a job finishes or asks something", "kraal job wait 3f2a9c1e", func(ctx context.Context, args []string) error {
		client, err := a.connect()
		if err != nil {
			return err
		}
		job, err := client.Wait(ctx, args[0])
		if err != nil {
			return err
		}
		return a.conclude(job, func() { a.say("%s", outcome(job)) })
	})
}

func (a *app) inboxCommand() *cobra.Command {
	var r api.InboxRequest
	cmd := a.command("inbox", "List an agent's jobs that ended or asked something, oldest first", "kraal job inbox --agent analyst --cursor 812 --wait",
		func(ctx context.Context, _ []string) error {
			r.Agent = a.agent
			notices, err := call(ctx, a, api.ReadInbox, r)
			for err == nil && r.Wait && len(notices) == 0 {
				notices, err = call(ctx, a, api.ReadInbox, r)
			}
			if err != nil {
				return err
			}
			rows := table(&a.printer, "nothing new", "CURSOR\tID\tSTATUS\tTITLE", func(n api.Notice) []any {
				return []any{n.Cursor, api.ShortID(n.Job.ID), n.Status, title(n.Job)}
			})
			return a.print(notices, func() { rows(notices) })
		})
	cmd.Flags().Uint64Var(&r.Cursor, "cursor", 0, "the cursor of the last notice that was read")
	cmd.Flags().IntVar(&r.Limit, "limit", 50, "the most notices to list")
	cmd.Flags().BoolVar(&r.Wait, "wait", false, "wait for one if there is none")
	return cmd
}

func (a *app) printTalk(job api.Job) {
	if a.field("model", job.Model); job.Model == "" {
		return
	}
	u := job.Usage
	a.field("parent", job.Parent)
	a.field("usage", fmt.Sprintf("%s, %s (%d in, %d out, and %d cached), %s", count(u.Turns, "turn"), count(int(u.Tokens()), "token"),
		u.Input, u.Output, u.Cached, time.Duration(u.Time).Round(time.Millisecond)))
	a.field("budget", describeBudget(job.Budget))
}

// modelReply returns the result of a model's job.
func modelReply(job api.Job) (reply string, ok bool) {
	ok = job.Kind == api.KindModel && job.Status == api.Succeeded && json.Unmarshal(job.Result, &reply) == nil
	return reply, ok
}
