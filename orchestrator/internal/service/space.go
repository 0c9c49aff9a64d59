package service

import (
	"context"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

func (s *Service) serveSpace() {
	serve(s, api.EraseJobs, s.erase)
	serve(s, api.Sweep, func(ctx context.Context, _ Call, _ api.None) (api.Swept, error) { return s.Sweep(ctx) })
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

// Sweep frees chunks that nothing needs, for as long as one request may take.
func (s *Service) Sweep(ctx context.Context) (swept api.Swept, err error) {
	s.sweeping.Lock()
	defer s.sweeping.Unlock()
	garbage, err := sweep.Garbage(ctx, s.Leader.Log, s.Store, time.Now())
	if err != nil {
		return swept, err
	}
	for start := time.Now(); len(garbage) > 0 && time.Since(start) < api.MaxWait/2; garbage = garbage[1:] {
		if err := s.Store.Erase(ctx, garbage[0].At); err != nil {
			return swept, err
		}
		swept.Bytes += garbage[0].Size
	}
	swept.More = len(garbage) > 0
	return swept, nil
}
