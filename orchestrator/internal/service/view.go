package service

import (
	"context"
	"encoding/json"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

func (s *Service) views(ctx context.Context, jobs []*api.Record, brief bool) ([]api.Job, error) {
	views := make([]api.Job, len(jobs))
	var reading errgroup.Group
	reading.SetLimit(8)
	for i, job := range jobs {
		reading.Go(func() (err error) {
			views[i], err = s.view(ctx, job, brief)
			return err
		})
	}
	return views, reading.Wait()
}

// view turns a record into what callers see, reading the blobs that it names.
func (s *Service) view(ctx context.Context, job *api.Record, brief bool) (api.Job, error) {
	r := &blobReader{ctx: ctx, store: s.Store, trees: &s.trees, erased: job.Erased}
	view := api.Job{
		ID: job.ID, Agent: job.Agent, Kind: job.Kind, Title: job.Title, Task: spilled(r, job.Task), Key: job.Key,
		Template: job.Template.Plugin, Schedule: job.Schedule, Origin: job.Origin.Job,
		Status: job.Status, Attempt: job.Attempt, MaxAttempts: job.MaxAttempts, Seq: job.Seq, Version: job.Count, Error: job.Error,
		StepCount: len(job.Plan), Steps: []api.JobStep{}, Artifacts: []api.Artifact{}, Erased: job.Erased,
		CreatedAt: job.CreatedAt, StartedAt: job.StartedAt, FinishedAt: job.FinishedAt,
	}
	if q := job.Question; q != nil && q.Tool != "" {
		view.Approval = &api.Approval{Tool: q.Tool, Args: spilled(r, q.Args)}
	} else if q != nil {
		view.Question, view.OverBudget = spilled(r, q.Text), q.Budget
	}
	if talk := job.Talk; talk != nil {
		view.Model, view.Parent, view.Usage, view.Budget, view.Entries = job.Model, job.Charter.Parent, talk.Usage, talk.Budget, talk.Entries
	}
	if len(job.Runs) > 0 {
		steps := make([]api.Step, len(job.Plan)) // those that were erased stay blank
		copy(steps, spilled(r, job.Steps))
		copy(steps[len(steps)-len(job.Workflow):], job.Workflow)
		for _, run := range job.Runs {
			step := r.step(job, run, steps[run.Step-1], brief)
			for _, failed := range job.FailedRuns {
				if failed.Step == run.Step {
					step.Earlier = append(step.Earlier, r.step(job, failed, steps[run.Step-1], true))
				}
			}
			view.Steps = append(view.Steps, step)
		}
	}
	if !brief {
		view.Result, view.Truncated = r.result(job, view.Steps)
		view.Artifacts = r.artifacts(job)
	}
	return view, r.err
}

// blobReader reads what a view needs, and keeps the first error.
type blobReader struct {
	ctx    context.Context
	store  events.Store
	trees  *workspace.Recent
	erased bool
	err    error
}

func (r *blobReader) can() bool { return r.err == nil && !r.erased }

func spilled[T any](r *blobReader, spill events.Spill[T]) T {
	value := spill.Value
	if r.can() {
		value, r.err = spill.Load(r.ctx, r.store)
	}
	return value
}

func (r *blobReader) tail(blob events.Blob, limit int64) string {
	if !r.can() || blob.Size == 0 {
		return ""
	}
	var data []byte
	length := min(blob.Size, limit)
	data, r.err = events.ReadRange(r.ctx, r.store, blob, blob.Size-length, length)
	return string(data)
}

func (r *blobReader) step(job *api.Record, run api.Run, step api.Step, brief bool) api.JobStep {
	view := api.JobStep{
		Number: run.Step, Script: step.Script, Args: step.Args, Run: step.Run, Ask: step.Ask, Check: run.Step > len(job.Plan)-job.Checks,
		Status: job.Status, Error: run.Error, Seq: run.Seq, StartedAt: run.StartedAt, FinishedAt: run.FinishedAt,
	}
	if len(run.Skills) > 0 {
		view.Skill, view.Digest = run.Skills[0].Name, run.Skills[0].Digest
	}
	if run.Open() {
		return view
	}
	if view.ExitCode = &run.ExitCode; run.Done() {
		view.Status = api.Succeeded
	} else if job.Status != api.Stopped {
		view.Status = api.Failed
	}
	if !brief {
		view.Stdout, view.Stderr = r.tail(run.Stdout, api.TailSize), r.tail(run.Stderr, api.TailSize)
		if report := spilled(r, run.Report); report != nil {
			view.Receipt, view.Rewrites = &report.Receipt, report.Rewrites
		}
	}
	return view
}

func (r *blobReader) result(job *api.Record, steps []api.JobStep) (result json.RawMessage, truncated bool) {
	for i, step := range slices.Backward(steps) {
		if job.Status != api.Succeeded || step.Check || !r.can() {
			continue
		}
		stdout := job.Runs[i].Stdout
		if stdout.Size > api.TailSize {
			step.Stdout = r.tail(stdout, api.MaxResult)
		}
		result, _ = json.Marshal(step.Stdout) // a string cannot fail
		return result, stdout.Size > api.MaxResult
	}
	return spilled(r, job.Result), false
}

func (r *blobReader) artifacts(job *api.Record) []api.Artifact {
	artifacts := []api.Artifact{}
	// Only what jobs wrote can be an artifact, so a large template costs nothing.
	written := slices.DeleteFunc(job.Files(), func(l api.Layer) bool { return l.Seq == 0 })
	if !r.can() || len(written) == 0 {
		return artifacts
	}
	tree, err := r.trees.Load(r.ctx, r.store, api.Packs(written)...)
	if r.err = err; err != nil {
		return artifacts
	}
	for _, e := range tree.Artifacts() {
		artifacts = append(artifacts, api.Artifact{Path: e.Path, Size: e.Size, SHA256: e.SHA256, MediaType: e.MediaType})
	}
	return artifacts
}
