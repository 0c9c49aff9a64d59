package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

func (s *Service) serveSchedules() {
	serve(s, api.SetSchedule, s.setSchedule)
	serve(s, api.RemoveSchedule, func(ctx context.Context, call Call, r api.ScheduleRemoved) (_ api.ScheduleRemoved, err error) {
		if r.Agent, err = call.owner(r.Agent); err != nil {
			return r, err
		}
		return r, s.once(ctx, call, core.RemoveSchedule{ScheduleRemoved: r})
	})
	serve(s, api.ListSchedules, func(_ context.Context, call Call, r api.AgentName) ([]api.Schedule, error) {
		agent, err := call.scope(r.Agent)
		if err != nil {
			return nil, err
		}
		return projection.Read(s.Projection, func(state *core.State) (schedules []api.Schedule, _ error) {
			for _, key := range slices.Sorted(maps.Keys(state.Schedules)) {
				if schedule := state.Schedules[key].Schedule; cmp.Or(agent, schedule.Agent) == schedule.Agent {
					schedules = append(schedules, schedule)
				}
			}
			return schedules, nil
		})
	})
}

func (s *Service) setSchedule(ctx context.Context, call Call, r api.ScheduleRequest) (api.Schedule, error) {
	switch job := r.Job; {
	case r.Name == "" || len(r.Name) > api.MaxName || len(r.Cron) > api.MaxName:
		return api.Schedule{}, problem.New(problem.Invalid, "a schedule needs a name and a cron expression of at most %d bytes each", api.MaxName).
			WithHint("see `kraal schedule set --help`")
	case job.Key != "" || job.Delay != 0 || !job.At.IsZero() || len(job.After) > 0:
		return api.Schedule{}, problem.New(problem.Invalid, "a schedule's job cannot have a key, delay, at or after").
			WithHint("the schedule says when it runs; a concurrency_key keeps its jobs from overlapping")
	}
	submit, err := s.prepare(ctx, call, r.Job)
	if err != nil {
		return api.Schedule{}, err
	}
	set := api.ScheduleSet{Schedule: api.Schedule{Agent: submit.Spec.Agent, Name: r.Name, Cron: r.Cron, Zone: r.Zone}, Job: submit.Spec}
	if err := s.once(ctx, call, core.SetSchedule{ScheduleSet: set}); err != nil {
		return api.Schedule{}, err
	}
	return projection.Read(s.Projection, func(state *core.State) (api.Schedule, error) {
		now, err := state.Schedule(set.Agent, set.Name)
		return cmp.Or(now, &set).Schedule, err
	})
}
