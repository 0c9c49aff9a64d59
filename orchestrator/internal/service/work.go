package service

import (
	"context"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

func (s *Service) serveWork() {
	serve(s, api.ClaimJobs, func(ctx context.Context, call Call, poll api.Poll) ([]api.Assignment, error) {
		jobs, err := s.Leader.Claim(ctx, asWorker(call), poll)
		assignments := make([]api.Assignment, len(jobs))
		for i, job := range jobs {
			assignments[i] = s.assignment(ctx, job)
		}
		return assignments, err
	})
	serve(s, api.ReportJobs, s.report)
	serve(s, api.RenewLeases, func(ctx context.Context, call Call, claims []api.ClaimID) ([]api.ClaimID, error) {
		return s.Leader.Renew(ctx, asWorker(call), claims)
	})
	serve(s, api.ReleaseJobs, func(ctx context.Context, call Call, r api.Release) (api.None, error) {
		return api.None{}, s.Leader.Release(ctx, asWorker(call), r.Crashed)
	})
}

// asWorker is the caller in the role of a worker, which an admin may take too.
func asWorker(call Call) api.Caller { return api.Caller{Role: api.Worker, Name: call.Name} }

func (s *Service) report(ctx context.Context, call Call, reports []api.Report) ([]api.Reported, error) {
	actor := asWorker(call).Actor()
	commands := make([]core.Command, len(reports))
	for i, report := range reports {
		commands[i] = core.Command{Actor: actor, Do: core.Report{Worker: call.Name, Report: report}}
	}
	outcomes, err := s.Leader.Do(ctx, commands...)
	replies := make([]api.Reported, len(outcomes))
	for i, outcome := range outcomes {
		if replies[i].Error = problem.From(outcome.Err); outcome.Err == nil && outcome.Job.Status == api.Running {
			replies[i].Next = new(s.assignment(ctx, outcome.Job))
		}
	}
	return replies, err
}

// assignment gives a worker its job, and what the running step was granted.
// Secrets leave the server nowhere else.
func (s *Service) assignment(ctx context.Context, job *api.Record) api.Assignment {
	a := api.Assignment{Job: api.Claimed{Record: job}}
	run, _ := job.LastRun()
	if len(run.Skills) == 0 || !run.Open() {
		return a
	}
	granted, _ := projection.Read(s.Projection, func(state *core.State) (map[string]library.Access, error) {
		a.Library = state.LibrarySeq
		granted := map[string]library.Access{}
		for _, skill := range run.Skills {
			if job.Draft == nil || job.Draft.Name != skill.Name {
				granted[skill.Name] = state.Library.Granted(job.Agent, skill.Name, skill.Digest)
			}
		}
		return granted, nil
	})
	for skill, access := range granted {
		if len(access.Hosts)+len(access.Secrets) == 0 {
			continue
		}
		grant := api.Grant{Hosts: access.Hosts, Secrets: map[string]string{}}
		for _, name := range access.Secrets {
			value, err := s.Secrets.Get(ctx, name)
			if err != nil {
				return api.Assignment{Job: a.Job, Error: problem.From(err)}
			}
			grant.Secrets[name] = value
		}
		if a.Grants == nil {
			a.Grants = map[string]api.Grant{}
		}
		a.Grants[skill] = grant
	}
	return a
}
