package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) logsCommand() *cobra.Command {
	var follow bool
	cmd := a.command("logs ID", "Print all that a job's steps wrote, or its model's trajectory", "kraal job logs 3f2a9c1e --follow", func(ctx context.Context, args []string) error {
		client, err := a.connect()
		if err != nil {
			return err
		}
		observer := a.observer()
		if a.json {
			step := new(int)
			observer = orchestrator.Observer{
				Stdout: wholeRunes(outputLines{&a.printer, step, "stdout"}), Stderr: wholeRunes(outputLines{&a.printer, step, "stderr"}),
				Began: func(_ api.Job, began api.JobStep) { *step = began.Number },
			}
		}
		trail := &trail{app: a, whole: true}
		if follow {
			_, err = trail.follow(ctx, args[0], observer)
		} else if err = client.Logs(ctx, args[0], observer); err == nil {
			err = trail.catchUp(ctx, args[0])
		}
		return err
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job finishes or asks something")
	return cmd
}

// outputLine is a line of `job logs --json`.
type outputLine struct {
	Step   int    `json:"step"`
	Stream string `json:"stream"`
	Text   string `json:"text"`
}

// outputLines writes each piece of a stream as an outputLine.
type outputLines struct {
	*printer
	step   *int
	stream string
}

func (w outputLines) Write(p []byte) (int, error) {
	return len(p), w.print(outputLine{*w.step, w.stream, string(p)}, nil)
}

// trail prints a job's trajectory as it grows.
type trail struct {
	*app
	whole bool // or a line of progress for each entry
	shown int
}

// catchUp prints the entries that are new.
func (t *trail) catchUp(ctx context.Context, id string) error {
	entries, err := orchestrator.Call(ctx, t.client, api.ReadTrajectory, api.TrajectoryRequest{ID: id, After: t.shown})
	for _, entry := range entries {
		if t.shown = entry.Number; t.whole {
			err = cmp.Or(err, t.print(entry, func() { t.printEntry(entry) }))
			continue
		}
		for _, call := range entry.Calls {
			t.note("[%d] %s", entry.Number, brief(call.Tool+" "+call.Args))
		}
		if entry.Failed || entry.Kind == api.CheckEntry {
			lines := strings.Split(strings.TrimSpace(entry.Text), "\n") // a command's last words, and then its status
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "[wrote ") })
			t.note("[%d] %s: %s", entry.Number, entryLabel(entry), library.Clip(oneLine(strings.Join(lines[max(0, len(lines)-2):], " ")), 240))
		}
	}
	return err
}

// follow follows a job, and keeps up with its trajectory if it has one.
func (t *trail) follow(ctx context.Context, id string, o orchestrator.Observer) (api.Job, error) {
	idle := o.Idle
	o.Idle = func(job api.Job) bool {
		if job.Entries > t.shown {
			_ = t.catchUp(ctx, job.ID) // the last call tries again, and reports
		}
		return idle != nil && idle(job)
	}
	job, err := t.client.Follow(ctx, id, o)
	if err == nil && job.Entries > t.shown {
		err = t.catchUp(ctx, job.ID)
	}
	return job, err
}

func entryLabel(entry api.Entry) string {
	label := cmp.Or(entry.Tool, string(entry.Kind))
	if entry.Failed {
		label += " failed"
	}
	return label
}

func (a *app) printEntry(entry api.Entry) {
	heading := fmt.Sprintf("[%d] %s", entry.Number, entryLabel(entry))
	if u := entry.Usage; u.Turns > 0 {
		heading += fmt.Sprintf(" (tokens: %d in, %d out, %d cached)", u.Input, u.Output, u.Cached)
	}
	a.say("%s", strings.TrimSpace(heading+"\n"+entry.Text))
	for _, call := range entry.Calls {
		a.say("calls %s %s", call.Tool, call.Args)
	}
	a.say("")
}
