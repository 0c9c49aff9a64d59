package service

import (
	"context"
	"slices"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

// serveTalk serves the operations on a model's job.
func (s *Service) serveTalk() {
	serve(s, api.ReportTurn, s.reportTurn)
	serve(s, api.ReadTrajectory, s.trajectory)
	serve(s, api.RaiseBudget, func(ctx context.Context, call Call, r api.Raise) (api.Job, error) {
		return s.control(ctx, call, r.ID, func(id string) (core.Action, error) { return core.Raise{Job: id, Budget: r.Budget}, nil })
	})
}

func (s *Service) reportTurn(ctx context.Context, call Call, r api.TurnReport) (reply api.TurnReply, err error) {
	job, err := s.commit(ctx, core.Command{Actor: asWorker(call).Actor(), Do: core.Turn{Worker: call.Name, TurnReport: r}})
	if err != nil || job.Status != api.Running {
		return reply, err
	}
	// The turn's skills get their grants as those of an open step would.
	slim := *job
	slim.Checkpoints, slim.Offspring, slim.Runs = nil, nil, []api.Run{{Skills: job.Talk.Skills}}
	reply.Next = new(s.assignment(ctx, &slim))
	slim.Runs = nil
	reply.Next.Library, err = projection.Read(s.Projection, func(state *core.State) (uint64, error) { return state.LibrarySeq, nil })
	for i := 0; i < len(job.Talk.Returned) && err == nil; i++ {
		var child *api.Record
		child, err = s.Projection.Job(job.Talk.Returned[i])
		reply.Returned = append(reply.Returned, child)
	}
	return reply, err
}

func (s *Service) trajectory(ctx context.Context, call Call, r api.TrajectoryRequest) (entries []api.Entry, err error) {
	job, err := s.job(call, r.ID)
	switch {
	case err != nil || job.Talk == nil || job.Talk.Entries <= r.After:
		return nil, err
	case job.Erased:
		return nil, core.Erased(job)
	}
	err = api.Trajectory(ctx, s.Store, job.Talk.Head, func(link api.Link) bool {
		entries = append(entries, link.Entry)
		return link.Number > r.After+1
	})
	slices.Reverse(entries)
	return entries, err
}
