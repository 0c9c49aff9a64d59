package worker

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// ending is an error that says how a claim is to end.
type ending struct {
	err error
	end api.End
}

func (e *ending) Error() string { return e.err.Error() }
func (e *ending) Unwrap() error { return e.err }

// Final fails the job with err, however many attempts it has left.
func Final(err error) error {
	if err == nil {
		return nil
	}
	return &ending{err, api.End{Error: failure(err), Final: true}}
}

// Snooze queues the job again after a delay, without spending an attempt. Its
// workspace is kept.
func Snooze(delay time.Duration) error {
	return &ending{fmt.Errorf("snoozed for %s", delay), api.End{Requeue: api.Snooze, Delay: api.Duration(delay)}}
}

// trouble marks an error in Kraal's own part of the work. If it is one that may
// pass, the job is queued again without spending an attempt.
func trouble(err error) error {
	if !passing(err) {
		return err
	}
	return &ending{err, api.End{Requeue: api.Lost, Trouble: problem.From(err)}}
}

// failure is err as the job's error.
func failure(err error) *api.Error {
	p := problem.From(err)
	if p.Code == problem.Internal {
		p.Code = problem.Failed
	}
	return p.Brief()
}

// run sees a claim through, from the runner's start to its last report.
func (j *Job) run(ctx context.Context, runner Runner) {
	if limit := j.assigned.Job.Timeout; limit > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, time.Duration(limit-j.assigned.Job.Spent), j.assigned.Job.TimedOut())
		defer cancel()
	}
	result, err := j.call(ctx, runner)
	if err != nil && ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	j.worker.running.Add(1)
	j.post(j.lastReport(result, err), j.reported)
	if j.folder != nil {
		runtime.Gosched() // the report's sender is next on this thread, and would wait for the clearing
		if err := j.folder.Close(); err != nil {
			j.worker.config.Logger.Warn("cannot clear a workspace", "job", j.claim.Job, "error", err)
		}
	}
	j.worker.freeSlot()
}

// reported lets go of a job, whose lease has been renewed until now.
func (j *Job) reported(reply api.Reported) {
	w := j.worker
	defer w.running.Done()
	if reply.Error != nil && reply.Error.Code != problem.Stale && j.life.Err() == nil {
		w.config.Logger.Error("cannot report a job; it resumes when its lease ends", "job", j.claim.Job, "error", reply.Error)
	}
	j.cancel(ErrRevoked)
	w.mu.Lock()
	delete(w.jobs, j.claim)
	w.mu.Unlock()
	j.output.Load().discard()
}

func (j *Job) call(ctx context.Context, runner Runner) (result any, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			j.worker.config.Logger.Error("a job panicked", "job", j.claim.Job, "panic", cause, "stack", string(debug.Stack()))
			err = problem.New(problem.Failed, "panic: %v", cause).WithHint("the worker's log has the stack")
		}
	}()
	return runner.Run(ctx, j)
}

// lastReport turns what a runner returned into the report that ends its claim.
func (j *Job) lastReport(result any, err error) api.Report {
	news := api.Report{Step: j.lastStep, End: endOf(err)}
	if end := news.End; err != nil && end.Park == nil && end.Requeue != api.Snooze {
		return news
	}
	// The job goes on from here or has succeeded, so its work must be kept.
	var keeping error
	if j.folder != nil && j.assigned.Job.Kind != api.KindSteps {
		news.Checkpoint, keeping = j.checkpoint(j.life, "handler", j.assigned.Job.State)
	}
	if keeping == nil && err == nil && result != nil {
		news.End.Result, keeping = events.KeepJSON(j.life, j.worker.client.Store(), result)
	}
	if keeping != nil {
		return api.Report{End: endOf(trouble(keeping))}
	}
	return news
}

func endOf(err error) *api.End {
	steered, ok := errors.AsType[*ending](err)
	switch {
	case err == nil:
		return &api.End{}
	case ok:
		return new(steered.end)
	case errors.Is(err, errShutdown), errors.Is(err, ErrRevoked):
		return &api.End{Requeue: api.Shutdown}
	}
	return &api.End{Error: failure(err)}
}
