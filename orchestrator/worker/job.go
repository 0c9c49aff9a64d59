package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// Job is one claim on a job, for its runner's use from one goroutine at a time.
//
// A runner starts from the top after every retry, snooze and question. Ask and
// Approve then return, in order, the responses already given; Checkpoint and
// Resume let it skip work that is done.
type Job struct {
	assigned api.Assignment // as of the last reply

	worker *Worker
	life   context.Context // the worker's; it outlasts the job's own
	cancel context.CancelCauseFunc
	claim  api.ClaimID

	folder   *workspace.Folder
	place    place
	lastStep *api.StepFinished // to be reported with the claim's end
	output   atomic.Pointer[output]
}

// place is how many responses a runner has taken.
type place struct {
	Answers  int `json:"answers,omitempty"`
	Verdicts int `json:"verdicts,omitempty"`
}

// saved is what Checkpoint stores.
type saved struct {
	place
	State any `json:"state"`
}

func load[T any](ctx context.Context, j *Job, spill events.Spill[T]) (T, error) {
	v, err := spill.Load(ctx, j.worker.client.Store())
	return v, trouble(err)
}

// ID returns the job's id, which is the same on every attempt.
func (j *Job) ID() string { return j.claim.Job }

// Agent returns the job's owner.
func (j *Job) Agent() string { return j.assigned.Job.Agent }

// Attempt returns which attempt this is, from 1.
func (j *Job) Attempt() int { return j.assigned.Job.Attempt }

// Task returns the job's task.
func (j *Job) Task(ctx context.Context) (string, error) { return load(ctx, j, j.assigned.Job.Task) }

// Workspace returns the job's folder, as of its last checkpoint. The files that
// the job writes there are its artifacts. A job that never asks has no folder.
func (j *Job) Workspace(ctx context.Context) (*workspace.Folder, error) {
	if j.folder != nil {
		return j.folder, nil
	}
	cache, err := j.worker.cache()
	if err != nil {
		return nil, err
	}
	job := j.assigned.Job
	packs := append(api.Packs(job.Base), api.Packs(job.Checkpoints)...)
	if j.folder, err = cache.Open(ctx, workspace.Spec{Agent: job.Agent, Template: job.Template.Pack, Packs: packs}); err != nil {
		return nil, trouble(err)
	}
	if len(job.Handover) > 0 && len(job.Checkpoints) == 0 {
		err = j.takeHandover(ctx)
	}
	return j.folder, trouble(err)
}

// takeHandover copies in the artifacts of the jobs that this one waited for.
func (j *Job) takeHandover(ctx context.Context) error {
	for i, from := range j.assigned.Job.Handover {
		dir := path.Join("after", strconv.Itoa(i+1))
		tree, err := workspace.Load(ctx, j.worker.client.Store(), from.Packs...)
		if err == nil {
			err = j.folder.MkdirAll(dir)
		}
		if err == nil {
			err = tree.Checkout(ctx, filepath.Join(j.folder.Path(), dir), func(e workspace.Entry) bool { return e.Artifact })
		}
		if err != nil {
			return fmt.Errorf("take the artifacts of job %s: %w", api.ShortID(from.Job), err)
		}
	}
	return j.save(ctx, api.HandoverLayer, j.assigned.Job.State)
}

// Checkpoint makes the workspace and state durable, so that any later attempt
// starts from them. State is stored as JSON, and may be nil.
func (j *Job) Checkpoint(ctx context.Context, state any) error {
	kept, err := events.KeepJSON(ctx, j.worker.client.Store(), saved{j.place, state})
	if err == nil {
		err = j.save(ctx, "handler", kept)
	}
	return trouble(err)
}

func (j *Job) save(ctx context.Context, source string, state events.Spill[json.RawMessage]) error {
	checkpoint, err := j.checkpoint(ctx, source, state)
	if err != nil {
		return err
	}
	return j.report(api.Report{Checkpoint: checkpoint})
}

func (j *Job) checkpoint(ctx context.Context, source string, state events.Spill[json.RawMessage]) (*api.JobCheckpointed, error) {
	checkpoint := &api.JobCheckpointed{Source: source, State: state}
	if j.folder == nil {
		return checkpoint, nil
	}
	changes, err := j.folder.Scan()
	if err != nil {
		return nil, err
	}
	for i := range changes {
		changes[i].Artifact = changes[i].Kind == workspace.File && source != api.HandoverLayer
	}
	checkpoint.Checkpoint, err = j.folder.Checkpoint(ctx, changes)
	return checkpoint, err
}

// Resume decodes the last checkpoint's state into state, and reports whether
// there was one. Ask and Approve then go on from that checkpoint too.
func (j *Job) Resume(ctx context.Context, state any) (bool, error) {
	data, err := load(ctx, j, j.assigned.Job.State)
	if data == nil || err != nil {
		return false, err
	}
	last := saved{State: state}
	err = json.Unmarshal(data, &last)
	j.place = last.place
	return err == nil, err
}

// Message returns the next message that was sent to the job, if there is one,
// without waiting. Messages arrive with the claim and with each checkpoint.
func (j *Job) Message(ctx context.Context) (text string, ok bool, err error) {
	if j.place.Answers >= len(j.assigned.Job.Messages) {
		return "", false, nil
	}
	j.place.Answers++
	text, err = load(ctx, j, j.assigned.Job.Messages[j.place.Answers-1])
	return text, err == nil, err
}

var errParked = errors.New("the job waits for a person")

// Ask returns the next message as the answer to a question. If there is none
// yet, its error, once the runner returns it, parks the job and frees its slot.
func (j *Job) Ask(ctx context.Context, question string) (string, error) {
	if answer, ok, err := j.Message(ctx); ok || err != nil {
		return answer, err
	}
	text, err := events.Keep(ctx, j.worker.client.Store(), question)
	if err != nil {
		return "", trouble(err)
	}
	return "", &ending{errParked, api.End{Park: &api.Question{Text: text}, Seen: len(j.assigned.Job.Messages)}}
}

// Rejected is the error of Approve when a person said no.
type Rejected struct{ Tool, Reason string }

func (r *Rejected) Error() string {
	return fmt.Sprintf("the call of %s was rejected: %s", r.Tool, r.Reason)
}

// Approve asks a person whether tool may be called with args, and parks the job
// as Ask does. It returns the arguments that were approved, which the person
// may have edited. Returning its *Rejected fails the job for good.
func Approve[Args any](ctx context.Context, j *Job, tool string, args Args) (approved Args, err error) {
	if j.place.Verdicts >= len(j.assigned.Job.Verdicts) {
		kept, err := events.KeepJSON(ctx, j.worker.client.Store(), args)
		if err != nil {
			return approved, trouble(err)
		}
		return approved, &ending{errParked, api.End{Park: &api.Question{Tool: tool, Args: kept}}}
	}
	verdict := j.assigned.Job.Verdicts[j.place.Verdicts]
	j.place.Verdicts++
	if verdict.Tool != tool {
		return approved, Final(problem.New(problem.Conflict, "the verdict is on %s, but the job now asks about %s", verdict.Tool, tool).
			WithHint("a handler must ask in the same order each time it starts"))
	}
	if !verdict.Approved {
		reason, err := load(ctx, j, verdict.Text)
		if err != nil {
			return approved, err
		}
		return approved, Final(&Rejected{tool, reason})
	}
	data, err := load(ctx, j, verdict.Args)
	if err == nil {
		err = json.Unmarshal(data, &approved)
	}
	return approved, err
}
