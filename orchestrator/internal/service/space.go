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

// pausedPace is how often a caller who sweeps until done asks during a backup.
const pausedPace = 250 * time.Millisecond

func (s *Service) serveSpace() {
	var erased, freed sweep.Tally
	serve(s, api.EraseJobs, func(ctx context.Context, call Call, r api.Erase) (api.Count, error) {
		jobs, err := erased.Add(call.Request, func() (int64, error) {
			count, err := s.erase(ctx, call, r)
			return int64(count.Jobs), err
		})
		return api.Count{Jobs: int(jobs)}, err
	})
	pauses := new(sweep.Pauses)
	s.serveBackups(pauses)
	// Finding garbage replays the log, so one call does that and the next ones use it up.
	var garbage []stream.Stored
	var foundIn uint64 // the epoch: a sweep may be continued with a leader that did not begin it
	serve(s, api.Sweep, func(ctx context.Context, call Call, r api.SweepRequest) (swept api.Swept, err error) {
		defer func() {
			if swept.Paused {
				time.Sleep(pausedPace)
			}
		}()
		s.sweeping.Lock()
		defer s.sweeping.Unlock()
		if epoch := s.Projection.Head().Epoch; !r.Continue || epoch != foundIn {
			if garbage, err = s.findGarbage(ctx, epoch); err != nil {
				return swept, err
			}
			foundIn = epoch
		}
		swept.Paused = len(garbage) > 0 && pauses.InForce(time.Now())
		swept.Bytes, err = freed.Add(call.Request, func() (bytes int64, err error) {
			if !swept.Paused {
				bytes, garbage, err = s.sweep(ctx, garbage)
			}
			return bytes, err
		})
		swept.More = len(garbage) > 0
		return swept, err
	})
}

func (s *Service) erase(ctx context.Context, call Call, r api.Erase) (api.Count, error) {
	if (r.ID == "") == (r.OlderThan == nil) {
		return api.Count{}, problem.New(problem.Invalid, "say which jobs to erase").WithHint("give either one job's id or an age")
	}
	if r.ID != "" {
		job, err := s.job(call, r.ID)
		if err != nil {
			return api.Count{}, err
		}
		whole, err := s.unerased(job)
		if err == nil {
			_, err = s.commit(ctx, call.command(core.Erase{Job: job.ID}))
		}
		if err != nil {
			return api.Count{}, err
		}
		return api.Count{Jobs: whole}, nil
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

// unerased counts those of a job and its descendants that still have their files.
func (s *Service) unerased(job *api.Record) (count int, err error) {
	if !job.Erased {
		count++
	}
	for _, id := range job.Offspring {
		child, err := s.Projection.Job(id)
		if err != nil || child == nil {
			return 0, err
		}
		more, err := s.unerased(child)
		if err != nil {
			return 0, err
		}
		count += more
	}
	return count, nil
}

// findGarbage gives none if another node has taken over meanwhile: a backup that
// began there could need what the end of the log has let go of.
func (s *Service) findGarbage(ctx context.Context, epoch uint64) ([]stream.Stored, error) {
	garbage, err := sweep.Garbage(ctx, s.Leader.Log, s.Store, time.Now())
	if err != nil {
		return nil, err
	}
	if now, err := s.Leader.Log.Epoch(ctx); err != nil {
		return nil, err
	} else if now != epoch {
		return nil, problem.New(problem.Unavailable, "the leader changed during the sweep").WithHint("run `kraal gc` again")
	}
	return garbage, nil
}

// sweep frees garbage for as long as one request may take, and returns the rest.
func (s *Service) sweep(ctx context.Context, garbage []stream.Stored) (freed int64, rest []stream.Stored, err error) {
	for start := time.Now(); len(garbage) > 0 && time.Since(start) < api.MaxWait/2; garbage = garbage[1:] {
		if err := s.Store.Erase(ctx, garbage[0].At); err != nil {
			return freed, nil, err
		}
		freed += garbage[0].Size
	}
	return freed, garbage, nil
}
