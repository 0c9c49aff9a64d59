package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strconv"
	"sync/atomic"

	"github.com/kraal/kraal/events"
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

// Claim returns the number of this claim on the job, which grows each time the
// job is given to a worker. It is a fencing token: a system that refuses writes
// under a lower number than it has seen is safe from a worker that lost the job.
func (j *Job) Claim() int { return j.claim.Claim }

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
	pack, err := j.storeChanges(ctx, func(string) bool { return source != api.HandoverLayer })
	return &api.JobCheckpointed{Source: source, State: state, Checkpoint: pack}, err
}

// storeChanges stores what has changed in the job's folder, if it has one.
func (j *Job) storeChanges(ctx context.Context, isArtifact func(path string) bool) (workspace.Pack, error) {
	if j.folder == nil {
		return workspace.Pack{}, nil
	}
	changes, err := j.folder.Scan()
	if err != nil {
		return workspace.Pack{}, err
	}
	for i, e := range changes {
		changes[i].Artifact = e.Kind == workspace.File && isArtifact(e.Path)
	}
	return j.folder.Checkpoint(ctx, changes)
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
