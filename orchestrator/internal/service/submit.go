package service

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/workspace"
)

func (s *Service) serveSubmission() {
	serve(s, api.SubmitJob, func(ctx context.Context, call Call, request api.Request) (api.Job, error) {
		submit, err := s.prepare(ctx, call, request)
		if err != nil {
			return api.Job{}, err
		}
		return s.submit(ctx, call, submit)
	})
	serve(s, api.SubmitJobs, func(ctx context.Context, call Call, requests []api.Request) ([]api.Submitted, error) {
		return s.submitBatch(ctx, call, requests, false)
	})
	serve(s, api.SubmitAndShow, func(ctx context.Context, call Call, requests []api.Request) ([]api.Submitted, error) {
		return s.submitBatch(ctx, call, requests, true)
	})
	serve(s, api.CheckJob, func(ctx context.Context, call Call, request api.Request) (api.JobID, error) {
		submit, err := s.prepare(ctx, call, request)
		if err != nil {
			return api.JobID{}, err
		}
		return projection.Read(s.Projection, func(state *core.State) (earlier api.JobID, _ error) {
			decision, err := state.Decide(s.Leader.Rules, call.command(submit), time.Now())
			if len(decision.Events) == 0 {
				earlier.ID = decision.Job
			}
			return earlier, err
		})
	})
	serve(s, api.RespawnJob, s.respawn)
	serve(s, api.ForkJob, s.fork)
}

func (s *Service) submit(ctx context.Context, call Call, submit core.Submit) (api.Job, error) {
	job, err := s.commit(ctx, call.command(submit))
	if err != nil {
		return api.Job{}, err
	}
	return s.view(ctx, job, false)
}

func (s *Service) submitBatch(ctx context.Context, call Call, requests []api.Request, show bool) ([]api.Submitted, error) {
	if len(requests) > api.MaxBatch {
		return nil, problem.New(problem.TooLarge, "the batch has %d jobs; the limit is %d", len(requests), api.MaxBatch).WithHint("split it")
	}
	results := make([]api.Submitted, len(requests))
	commands := make([]core.Command, 0, len(requests))
	for i, request := range requests {
		request.ID = call.jobID(request.ID, i)
		submit, err := s.prepare(ctx, call, request)
		if results[i].Error = problem.From(err); err == nil {
			commands = append(commands, call.command(submit))
		}
	}
	outcomes, err := s.Leader.Do(ctx, commands...)
	if err != nil {
		return nil, err
	}
	for i := range results {
		if results[i].Error != nil {
			continue
		}
		job, err := outcomes[0].Job, outcomes[0].Err
		if outcomes = outcomes[1:]; err == nil {
			results[i].ID = job.ID
		}
		if err == nil && show {
			results[i].Job = new(api.Job)
			*results[i].Job, err = s.view(ctx, job, false)
		}
		results[i].Error = problem.From(err)
	}
	return results, nil
}

// prepare checks a request and stores what is too large for the log.
func (s *Service) prepare(ctx context.Context, call Call, r api.Request) (submit core.Submit, err error) {
	if r.Agent, err = call.owner(r.Agent); err != nil {
		return submit, err
	}
	if r.Draft != nil && call.Role != api.Admin {
		return submit, problem.New(problem.Forbidden, "only an admin may run a skill that is not installed").WithHint("ask for `kraal library add`")
	}
	r.Kind = cmp.Or(r.Kind, api.KindSteps)
	if err := r.Validate(); err != nil {
		return submit, err
	}
	if submit.ID, err = newID(call.jobID(r.ID, 0)); err != nil {
		return submit, err
	}
	for i, id := range r.After {
		if r.After[i], err = s.resolve(call, id); err == nil && call.Role == api.Agent {
			_, err = s.job(call, id) // another's does not exist
		}
		if err != nil {
			return submit, err
		}
	}
	var files *workspace.Builder
	if r.HasFiles() {
		if files, err = r.TakeFiles(); err != nil {
			return submit, err
		}
	}
	submit.Delay, submit.At = time.Duration(r.Delay), r.At
	submit.Spec = api.Spec{
		Agent: r.Agent, Kind: r.Kind, Title: r.Title, Key: r.Key, Draft: r.Draft,
		Template: api.Template{Plugin: r.Template}, After: r.After, Policy: r.Policy,
	}
	if r.Key != "" {
		if submit.Spec.Fingerprint, err = fingerprint(r); err != nil {
			return submit, err
		}
	}
	room := s.Node.Room()
	if (room != nil || r.Key != "") && s.repeats(submit) {
		return submit, nil // the leader will only find the earlier job, so nothing is stored
	}
	if err := cmp.Or(room, s.checkUpload(ctx, call, r.Upload)); err != nil {
		return submit, err
	}
	if files != nil {
		if r.Upload.Pack, err = files.Upload(ctx, s.Store); err != nil {
			return submit, err
		}
	}
	if r.Upload.Pack.Size > 0 {
		submit.Spec.Base = []api.Layer{{Pack: r.Upload.Pack, Source: "inputs"}}
	}
	return submit, s.keepWork(ctx, &submit.Spec, r)
}

// repeats reports whether a submission's key or id already stands for a job.
func (s *Service) repeats(submit core.Submit) bool {
	var job *api.Record
	if submit.Spec.Key != "" {
		job, _ = s.Projection.JobByKey(submit.Spec.Agent, submit.Spec.Key) // the leader looks too, and reports any error
	} else {
		job, _ = s.Projection.Job(submit.ID)
	}
	return job != nil
}

// keepWork puts those of r's task, steps and args that are set into spec.
func (s *Service) keepWork(ctx context.Context, spec *api.Spec, r api.Request) (err error) {
	if r.Task != "" {
		if spec.Task, err = events.Keep(ctx, s.Store, r.Task); err != nil {
			return err
		}
	}
	if len(r.Steps) > 0 {
		spec.Plan = nil
		for _, step := range r.Steps {
			spec.Plan = append(spec.Plan, step.SkillNames())
		}
		if spec.Steps, err = events.Keep(ctx, s.Store, r.Steps); err != nil {
			return err
		}
	}
	if r.Args != nil {
		spec.Args, err = events.KeepJSON(ctx, s.Store, r.Args)
	}
	return err
}

// jobID returns the id that the caller gave the i-th job of a call. Failing that,
// if the request's own id is a UUIDv7, it returns one that every resend shares.
func (c Call) jobID(given string, i int) string {
	if given != "" {
		return given
	}
	id, err := uuid.Parse(c.Request)
	if err != nil || id.Version() != 7 {
		return ""
	}
	sum := sha256.Sum256(fmt.Append(nil, c.Request, i, c.Actor()))
	binary.BigEndian.PutUint16(id[8:], 0x8000|uint16(i)) // the variant, and the batch's order
	copy(id[10:], sum[:])
	return id.String()
}

func newID(given string) (string, error) {
	if given == "" {
		return api.NewID(), nil
	}
	id, err := uuid.Parse(given)
	if err != nil || id.Version() != 7 {
		return "", problem.New(problem.Invalid, "the id %.64q is not a UUIDv7", given).WithHint("leave it out, and use a key to make the request idempotent")
	}
	return id.String(), nil
}

// fingerprint digests what a request asks for, wherever its files were stored.
func fingerprint(r api.Request) (string, error) {
	r.ID = ""
	if r.Upload.Digest != "" {
		r.Upload = api.Upload{Digest: r.Upload.Digest}
	}
	if r.Draft != nil {
		r.Upload.Digest += r.Draft.Digest
		r.Draft = nil
	}
	data, err := json.Marshal(r)
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:]), err
}

// continuation starts a submission that goes on from an earlier job's layers.
func (s *Service) continuation(call Call, job *api.Record, id string, layers []api.Layer) (core.Submit, error) {
	if job.Draft != nil && call.Role != api.Admin {
		return core.Submit{}, problem.New(problem.Forbidden, "only an admin may run a skill that is not installed").WithHint("ask for `kraal library add`")
	}
	spec := *job.Spec
	spec.Key, spec.Fingerprint, spec.After, spec.Platforms, spec.Base = "", "", nil, nil, nil
	for _, layer := range layers {
		if layer.Pack == job.Template.Pack {
			continue
		}
		if layer.Seq > job.Seq {
			layer.Source += " of job " + api.ShortID(job.ID)
		}
		spec.Base = append(spec.Base, layer)
	}
	id, err := newID(call.jobID(id, 0))
	return core.Submit{ID: id, Spec: spec}, cmp.Or(err, s.Node.Room())
}

func (s *Service) respawn(ctx context.Context, call Call, r api.Respawn) (api.Job, error) {
	job, err := s.job(call, r.ID)
	if err != nil {
		return api.Job{}, err
	}
	if !job.Status.Finished() {
		return api.Job{}, problem.New(problem.Conflict, "job %s is %s", api.ShortID(job.ID), job.Status).
			WithHint("only a finished job can be respawned; `kraal job send` reaches this one")
	}
	work := api.Request{Kind: job.Kind, Task: r.Task, Steps: r.Steps, Template: "as before"}
	submit, err := s.continuation(call, job, r.NewID, job.Workspace())
	if err := cmp.Or(err, work.Validate()); err != nil {
		return api.Job{}, err
	}
	spec := &submit.Spec
	spec.Origin = api.Origin{Job: job.ID, Runs: job.Origin.Runs + len(job.Plan)}
	spec.Plan, spec.Workflow, spec.Checks = job.Plan[:len(job.Plan)-len(job.Workflow)], nil, 0
	if err := s.keepWork(ctx, spec, work); err != nil {
		return api.Job{}, err
	}
	return s.submit(ctx, call, submit)
}

func (s *Service) fork(ctx context.Context, call Call, r api.Fork) (api.Job, error) {
	job, layers, err := s.layers(call, r.JobAt, (*api.Record).Workspace)
	if err != nil {
		return api.Job{}, err
	}
	submit, err := s.continuation(call, job, r.NewID, layers)
	if err != nil {
		return api.Job{}, err
	}
	later := slices.IndexFunc(job.Runs, func(run api.Run) bool { return !run.Done() || r.At != 0 && run.Seq > r.At })
	if later < 0 {
		later = len(job.Runs)
	}
	submit.Spec.Origin = api.Origin{Job: job.ID, Fork: true, Skip: job.Origin.Skip + later, Runs: job.Origin.Runs}
	return s.submit(ctx, call, submit)
}
