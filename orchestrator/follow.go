package orchestrator

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

// Observer is told of a job's progress. Any field may be nil. The jobs and steps
// that it gets are brief, as api.ShowRequest describes.
type Observer struct {
	// Began and Ended bracket the output of each run of a step. The run that
	// Ended gets has no exit code if it was cut short or waits for an answer.
	Began, Ended   func(api.Job, api.JobStep)
	Stdout, Stderr io.Writer
	// Idle is called when no step is under way and the job has not finished.
	// If the job waits for a person, following ends unless Idle returns true.
	Idle func(api.Job) (goOn bool)
}

// Follow shows a job from its first step, live, and returns it once it has
// finished or waits for a person.
func (c *Client) Follow(ctx context.Context, id string, o Observer) (api.Job, error) {
	job, err := c.observe(ctx, id, o, true)
	if err != nil {
		return job, err
	}
	return c.Job(ctx, job.ID)
}

// Logs shows a job's steps and their output so far.
func (c *Client) Logs(ctx context.Context, id string, o Observer) error {
	_, err := c.observe(ctx, id, o, false)
	return err
}

func (c *Client) observe(ctx context.Context, id string, o Observer, live bool) (api.Job, error) {
	shown := map[int]time.Time{} // when the last run of each step that was shown began
	job, err := Call(ctx, c, api.ShowJob, api.ShowRequest{ID: id, Brief: true})
	for err == nil {
		if run, found := findRun(job, func(s api.JobStep) bool { return s.StartedAt.After(shown[s.Number]) }); found {
			shown[run.Number] = run.StartedAt
			job, err = c.showRun(ctx, job, run, o, live)
			continue
		}
		if !live || job.Status.Finished() {
			break
		}
		if goOn := o.Idle != nil && o.Idle(job); job.Status.Settled() && !goOn {
			break
		}
		job, err = Call(ctx, c, api.WaitJob, api.WaitRequest{ShowRequest: api.ShowRequest{ID: job.ID, Brief: true}, Version: job.Version})
	}
	return job, err
}

// findRun returns the first run of any of a job's steps that matches.
func findRun(job api.Job, matches func(api.JobStep) bool) (api.JobStep, bool) {
	for _, step := range job.Steps {
		if i := slices.IndexFunc(step.Earlier, matches); i >= 0 {
			return step.Earlier[i], true
		} else if matches(step) {
			return step, true
		}
	}
	return api.JobStep{}, false
}

// showRun shows one run of a step, and returns the job as it is after.
func (c *Client) showRun(ctx context.Context, job api.Job, step api.JobStep, o Observer, live bool) (_ api.Job, err error) {
	if o.Began != nil {
		o.Began(job, step)
	}
	if err := c.copyOutput(ctx, api.OutputRequest{ID: job.ID, Step: step.Number, Run: step.StartedAt, Wait: live}, o); err != nil {
		return job, err
	}
	if step.ExitCode == nil {
		if job, err = Call(ctx, c, api.ShowJob, api.ShowRequest{ID: job.ID, Brief: true}); err != nil {
			return job, err
		}
		if now, found := findRun(job, func(s api.JobStep) bool { return s.Number == step.Number && s.StartedAt.Equal(step.StartedAt) }); found {
			step = now
		}
	}
	if o.Ended != nil {
		o.Ended(job, step)
	}
	return job, nil
}

func (c *Client) copyOutput(ctx context.Context, r api.OutputRequest, o Observer) error {
	for {
		out, err := Call(ctx, c, api.ReadOutput, r)
		if err == nil {
			err = write(o.Stdout, out.Stdout)
		}
		if err == nil {
			err = write(o.Stderr, out.Stderr)
		}
		if err != nil || out.Done || !r.Wait && len(out.Stdout)+len(out.Stderr) == 0 {
			return err
		}
		r.Stdout, r.Stderr = r.Stdout+int64(len(out.Stdout)), r.Stderr+int64(len(out.Stderr))
	}
}

func write(w io.Writer, data []byte) (err error) {
	if w != nil && len(data) > 0 {
		_, err = w.Write(data)
	}
	return err
}
