package service

import (
	"cmp"
	"context"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// Intake turns a request that an agent has published into the job with this id:
// the one that it asks for, or one that has failed with the refusal. After an
// error it must be called again, which is always harmless.
func (s *Service) Intake(ctx context.Context, agent, id string, body []byte) error {
	call := Call{Caller: api.Caller{Role: api.Agent, Name: agent}}
	request, err := decode[api.Request](api.SubmitJob.Name, body)
	if err == nil {
		var submit core.Submit
		request.ID = id
		if submit, err = s.prepare(ctx, call, request); err == nil {
			_, err = s.commit(ctx, call.command(submit))
		}
	}
	refusal := problem.From(err)
	if err == nil || ctx.Err() != nil || refusal.Code == problem.Unavailable || refusal.Code == problem.Full {
		return err
	}
	title := library.Clip(cmp.Or(request.Title, request.Key), api.MaxName/4) // characters, so that the agent can tell which it was
	_, err = s.commit(ctx, call.command(core.Refuse{ID: id, Agent: agent, Title: title, Error: refusal}))
	return err
}

// Notice returns the notice of a job that had this status at an event.
func (s *Service) Notice(ctx context.Context, seq uint64, status api.Status, id string) (api.Notice, error) {
	job, err := s.job(Call{Caller: api.Caller{Role: api.Auditor}}, id)
	if err != nil {
		return api.Notice{}, err
	}
	view, err := s.view(ctx, job, false)
	return api.Notice{Cursor: seq, Status: status, Job: view}, err
}
