package service

import (
	"context"
	"time"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

func (s *Service) serveSpace() {
	serve(s, api.EraseJobs, s.erase)
	// Finding garbage replays the log, so one call does that and the next ones use it up.
	var garbage []stream.Stored
	serve(s, api.Sweep, func(ctx context.Context, _ Call, r api.SweepRequest) (swept api.Swept, err error) {
		s.sweeping.Lock()
		defer s.sweeping.Unlock()
		if !r.Continue {
			if garbage, err = sweep.Garbage(ctx, s.Leader.Log, s.Store, time.Now()); err != nil {
				return swept, err
			}
		}
		swept, garbage, err = s.sweep(ctx, garbage)
		return swept, err
	})
}

func (s *Service) erase(ctx context.Context, call Call, r api.Erase) (api.Count, error) {
	if (r.ID == "") == (r.OlderThan == nil) {
		return api.Count{}, problem.New(problem.Invalid, "say which jobs to erase").WithHint("give either one job's id or an age")
	}
	if r.ID != "" {
		job, err := s.job(call, r.ID)
		if err == nil {
			_, err = s.commit(ctx, call.command(core.Erase{Job: job.ID}))
		}
		if err != nil || job.Erased {
			return api.Count{}, err
		}
		return api.Count{Jobs: 1}, nil
	}
	before := time.Now().Add(-time.Duration(*r.OlderThan))
	var commands []core.Command
	err := s.walk(call, api.Filter{Agent: r.Agent}, "", func(job *api.Record) bool {
		if job.Status.Finished() && !job.Erased && !job.FinishedAt.After(before) {
			commands = append(commands, call.command(core.Erase{Job: job.ID, FinishedBy: before}))
		}
		return true
	})
	if err != nil {
		return api.Count{}, err
	}
	return s.commitAll(ctx, commands)
}

// sweep frees garbage for as long as one request may take, and returns the rest.
func (s *Service) sweep(ctx context.Context, garbage []stream.Stored) (swept api.Swept, rest []stream.Stored, err error) {
	for start := time.Now(); len(garbage) > 0 && time.Since(start) < api.MaxWait/2; garbage = garbage[1:] {
		if err := s.Store.Erase(ctx, garbage[0].At); err != nil {
			return swept, nil, err
		}
		swept.Bytes += garbage[0].Size
	}
	swept.More = len(garbage) > 0
	return swept, garbage, nil
}
