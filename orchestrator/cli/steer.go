package cli

import (
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) printOutcome(job api.Job) { a.say("%s", outcome(job)) }

// work is show for an operation that sets a job going.
func work[Req any](ctx context.Context, a *app, op api.Op[Req, api.Job], request Req, text func(api.Job)) error {
	if _, err := a.connectForWork(ctx); err != nil {
		return err
	}
	return show(ctx, a, op, request, text)
}

func (a *app) stopCommand() *cobra.Command {
	var (
		filter api.Filter
		all    bool
	)
	cmd := a.command("stop [ID]", "Stop a job, or every unfinished job that matches",
		"kraal job stop 3f2a9c1e\nkraal job stop --skill xlsx@4be1 --reason 'corrupts formulas'",
		func(ctx context.Context, args []string) error {
			if filtered := all || filter != (api.Filter{}); len(args) == 1 && !filtered {
				return show(ctx, a, api.StopJob, api.JobID{ID: args[0]}, a.printOutcome)
			} else if len(args) == 1 || !filtered { // --agent alone may only have lost its ID to an unset variable
				return usagef("name either one job, or several with --status, --skill or --all")
			}
			filter.Agent = a.agent
			return show(ctx, a, api.StopJobs, filter, func(stopped api.Count) { a.say("stopped %s", count(stopped.Jobs, "job")) })
		})
	filterFlags(cmd, &filter)
	cmd.Flags().BoolVar(&all, "all", false, "stop every unfinished job, or all of --agent's")
	return cmd
}

func (a *app) retryCommand() *cobra.Command {
	return a.command("retry ID", "Run a failed or stopped job again from its last checkpoint, on today's skills", "kraal job retry 3f2a9c1e",
		func(ctx context.Context, args []string) error {
			return work(ctx, a, api.RetryJob, api.JobID{ID: args[0]}, a.printOutcome)
		})
}

func (a *app) sendCommand() *cobra.Command {
	return a.command("send ID TEXT", "Answer a job's question, or its next one", `kraal job send 3f2a9c1e "Yes, publish it"`,
		func(ctx context.Context, args []string) error {
			return work(ctx, a, api.SendJob, api.Message{ID: args[0], Text: args[1]}, a.printOutcome)
		})
}

func (a *app) approveCommand() *cobra.Command {
	var (
		review = api.Review{Approve: true}
		edited string
	)
	cmd := a.command("approve ID", "Approve the call that a job waits on",
		"kraal job approve 3f2a9c1e --version 7\n"+`kraal job approve 3f2a9c1e --args '{"amount": 50}'`,
		func(ctx context.Context, args []string) (err error) {
			if review.ID = args[0]; edited != "" {
				if review.Args, err = jsonFlag(edited); err != nil {
					return err
				}
			}
			return a.review(ctx, review)
		})
	cmd.Flags().StringVar(&edited, "args", "", "the arguments to use instead, as `JSON`")
	versionFlag(cmd, &review)
	return cmd
}

func (a *app) rejectCommand() *cobra.Command {
	var review api.Review
	cmd := a.command("reject ID [TEXT]", "Reject the call that a job waits on, and tell it why", `kraal job reject 3f2a9c1e "Wrong account"`,
		func(ctx context.Context, args []string) error {
			review.ID, review.Text = args[0], optional(args, 1)
			return a.review(ctx, review)
		})
	versionFlag(cmd, &review)
	return cmd
}

func versionFlag(cmd *cobra.Command, review *api.Review) {
	cmd.Flags().IntVar(&review.Version, "version", 0, "refuse if the job has moved on from this `version`, as job show gives it")
}

// review gives a verdict, and names the very call that it was for.
func (a *app) review(ctx context.Context, review api.Review) error {
	if _, err := a.connectForWork(ctx); err != nil {
		return err
	}
	shown, err := call(ctx, a, api.ShowJob, api.ShowRequest{ID: review.ID, Brief: true})
	if err != nil {
		return err
	}
	review.Version = cmp.Or(review.Version, shown.Version)
	return show(ctx, a, api.ReviewJob, review, func(job api.Job) {
		if c := shown.Approval; c != nil && review.Approve {
			a.say("approved the call of %s with %s", c.Tool, cmp.Or(string(review.Args), string(c.Args)))
		} else if c != nil {
			a.say("rejected the call of %s with %s", c.Tool, c.Args)
		}
		a.printOutcome(job)
	})
}

func (a *app) respawnCommand() *cobra.Command {
	var flags jobFlags
	cmd := a.command("respawn ID"+jobArgs, "Continue a finished job in its workspace, with a new task or new steps",
		"kraal job respawn 3f2a9c1e \"And what if the leader crashes?\"\nkraal job respawn 3f2a9c1e --run 'wc -l report/*'",
		func(ctx context.Context, args []string) error {
			r, err := flags.request(a, args[1:], 1)
			if err != nil {
				return err
			}
			if flags.namesDraft() {
				return usagef("a respawned job takes only installed skills")
			}
			if fmt.Sprint(r) != fmt.Sprint(api.Request{Agent: r.Agent, Task: r.Task, Steps: r.Steps}) {
				return usagef("a respawned job takes only a task and steps from its file; all else stays as it was")
			}
			return work(ctx, a, api.RespawnJob, api.Respawn{ID: args[0], NewID: api.NewID(), Task: r.Task, Steps: r.Steps}, a.printNew)
		})
	flags.bindSteps(cmd)
	return cmd
}

func atFlag(cmd *cobra.Command, at *uint64) {
	cmd.Flags().Uint64Var(at, "at", 0, "the workspace just after this `event`, as job show numbers them (default the latest)")
}

func (a *app) forkCommand() *cobra.Command {
	var fork api.Fork
	cmd := a.command("fork ID", "Start a new job from a checkpoint of another, to run the steps after it", "kraal job fork 3f2a9c1e --at 42",
		func(ctx context.Context, args []string) error {
			fork.ID, fork.NewID = args[0], api.NewID()
			return work(ctx, a, api.ForkJob, fork, a.printNew)
		})
	atFlag(cmd, &fork.At)
	return cmd
}
