package service

import (
	"cmp"
	"context"
	"slices"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// continuation starts a submission that goes on from an earlier job's layers.
func (s *Service) continuation(call Call, job *api.Record, id string, layers []api.Layer) (core.Submit, error) {
	if err := call.mayRun(job.Draft); err != nil {
		return core.Submit{}, err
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
