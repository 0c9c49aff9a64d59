package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) runCommand() *cobra.Command {
	var (
		flags jobFlags
		out   string
	)
	cmd := a.command("run"+jobArgs, "Submit a job, follow it, and save its artifacts",
		`kraal run --template deep-research --input docs "How does a job survive a worker crash?"
kraal run --skill ./csv-tools --script scripts/profile.py --input sales.csv -- sales.csv
kraal run -f job.yaml --out results`,
		func(ctx context.Context, args []string) error {
			job, err := flags.submit(ctx, a, args)
			if err == nil {
				job, err = a.attend(ctx, job)
			}
			if reply, ok := modelReply(job); ok && !a.json {
				a.say("%s", reply)
			}
			if err == nil && job.Status.Finished() {
				err = a.saveArtifacts(ctx, job, out)
			}
			if err != nil {
				return err
			}
			return a.conclude(job, func() { a.note("%s", outcome(job)) })
		})
	flags.bind(a, cmd)
	cmd.Flags().StringVar(&out, "out", "", "the `folder` for the artifacts (default the current one)")
	return cmd
}

// attend follows a job, asks its questions on a terminal, and stops it at Ctrl-C.
func (a *app) attend(ctx context.Context, job api.Job) (api.Job, error) {
	following, restore := signal.NotifyContext(ctx, os.Interrupt)
	defer restore()
	observer, said := a.observer(), "it waits for a free slot"
	observer.Idle = func(job api.Job) bool {
		if job.Status == api.WaitingOnUser {
			return !job.OverBudget && isTerminal(os.Stdin) && a.askInPlace(following, job)
		}
		if job.Why != "" && job.Why != said {
			said = job.Why
			a.note("job %s is %s: %s", api.ShortID(job.ID), job.Status, job.Why)
		}
		return true
	}
	followed, err := (&trail{app: a}).follow(following, job.ID, observer)
	if following.Err() == nil {
		return followed, err
	}
	restore()
	a.note("\nstopping the job; to run one detached, use `kraal job submit` in place of `kraal run`")
	return a.client.Stop(ctx, job.ID)
}

// observer prints each step's heading to stderr, and its output as it was written.
func (a *app) observer() orchestrator.Observer {
	latest := 0
	o := orchestrator.Observer{
		Stdout: a.stdout, Stderr: a.stderr,
		Began: func(job api.Job, step api.JobStep) {
			if step.Ask == "" || step.Number != latest { // a question begins again once it has its answer
				a.note("[%d/%d] %s", step.Number, job.StepCount, stepLabel(step))
			}
			latest = step.Number
		},
		Ended: func(job api.Job, step api.JobStep) {
			if last := job.Steps[len(job.Steps)-1]; step.Error != nil && (!job.Status.Finished() || last.Seq != step.Seq) {
				a.note("this attempt failed: %s", explain(step.Error))
			}
		},
	}
	if a.json {
		o.Stdout = a.stderr
	}
	return o
}

// askInPlace reports whether the job got its response.
func (a *app) askInPlace(ctx context.Context, job api.Job) bool {
	prompt := job.Question + "\n> "
	if job.Approval != nil {
		prompt = fmt.Sprintf("Call %s with %s? Answer yes, or say why not.\n> ", job.Approval.Tool, job.Approval.Args)
	}
	typed := make(chan string, 1)
	go func() {
		defer close(typed)
		for lines := bufio.NewScanner(os.Stdin); ; {
			_, _ = io.WriteString(a.stderr, inert(prompt))
			if !lines.Scan() {
				return
			} else if line := strings.TrimSpace(lines.Text()); line != "" {
				typed <- line
				return
			}
		}
	}()
	var err error
	select {
	case <-ctx.Done():
		return false
	case line, ok := <-typed:
		switch yes := strings.EqualFold(line, "yes") || strings.EqualFold(line, "y"); {
		case !ok:
			return false
		case job.Approval == nil:
			_, err = orchestrator.Call(ctx, a.client, api.SendJob, api.Message{ID: job.ID, Version: job.Version, Text: line})
		default:
			_, err = orchestrator.Call(ctx, a.client, api.ReviewJob, api.Review{ID: job.ID, Version: job.Version, Approve: yes, Text: line})
		}
	}
	if err != nil {
		a.note("kraal: %v", err)
	}
	return err == nil
}

// conclude prints a settled job, and returns the exit status that it calls for.
func (a *app) conclude(job api.Job, text func()) error {
	if err := a.print(job, text); err != nil || job.Status == api.Succeeded {
		return err
	}
	if job.Status == api.WaitingOnUser {
		return exitWaiting
	}
	return exitFailure
}

// outcome says in a line where a job stands.
func outcome(job api.Job) string {
	id := api.ShortID(job.ID)
	switch {
	case job.Status == api.Succeeded:
		return fmt.Sprintf("job %s succeeded in %s", id, job.FinishedAt.Sub(job.StartedAt).Round(time.Millisecond))
	case job.Status == api.Failed:
		return fmt.Sprintf("job %s failed: %s", id, explain(job.Error))
	case job.OverBudget:
		return fmt.Sprintf("job %s is parked: %s", id, job.Question)
	case job.Approval != nil:
		return fmt.Sprintf("job %s waits for approval to call %s with %s (hint: `kraal job approve %[1]s --version %[4]d`, or reject)",
			id, job.Approval.Tool, job.Approval.Args, job.Version)
	case job.Status == api.WaitingOnUser:
		return fmt.Sprintf("job %s asks: %s (hint: `kraal job send %s ANSWER`)", id, oneLine(job.Question), id)
	}
	return fmt.Sprintf("job %s %s", id, job.Status.Phrase())
}

func stepLabel(step api.JobStep) string {
	if step.Script != "" {
		return step.Skill + " " + brief(step.Script+" "+strings.Join(step.Args, " "))
	}
	return brief(cmp.Or(step.Run, "ask: "+step.Ask))
}
