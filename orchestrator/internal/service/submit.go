package service

import (
	"context"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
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
