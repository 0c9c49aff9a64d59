package service

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/index"
)

func (s *Service) serveAudit() {
	serve(s, api.ShowHead, func(context.Context, Call, api.None) (events.Head, error) { return s.Projection.Head(), nil })
	serve(s, api.ShowDigest, func(context.Context, Call, api.None) (api.Digest, error) { return s.Projection.Digest() })
	serve(s, api.ShowHistory, func(ctx context.Context, call Call, r api.JobID) (api.History, error) {
		trail, err := s.trail(call, r.ID)
		if err != nil {
			return api.History{}, err
		}
		lines, err := s.jobLines(ctx, trail.Job.ID, trail.Frames)
		if err == nil && len(lines) != trail.Job.Count {
			err = problem.New(problem.Damaged, "the log has %d of the %d events of job %s", len(lines), trail.Job.Count, api.ShortID(trail.Job.ID)).
				WithHint("`kraal audit verify` finds the damage")
		}
		return api.History{Job: trail.Job, Events: lines, Head: trail.Head}, err
	})
}

func (s *Service) trail(call Call, id string) (index.Trail, error) {
	job, err := s.job(call, id)
	if err != nil {
		return index.Trail{}, err
	}
	x, err := s.Projection.Index()
	if err != nil {
		return index.Trail{}, err
	}
	trail, err := x.Trail(job.ID)
	if err == nil && trail.Job == nil {
		err = core.NoSuchJob(id)
	}
	return trail, err
}

// jobLines returns a job's events in the given frames, as they are stored.
func (s *Service) jobLines(ctx context.Context, id string, frames []uint64) (lines []json.RawMessage, err error) {
	log := s.Leader.Log
	err = log.Pick(ctx, frames, func(f *events.Frame) error {
		for seq, line := range f.Lines() {
			if !bytes.Contains(line, []byte(id)) {
				continue
			}
			if e, err := log.Schema().Decode(line); err != nil {
				return events.Damage(f.Number, seq, "event %d is unreadable: %v", seq, err)
			} else if e.Job == id {
				lines = append(lines, bytes.Clone(line))
			}
		}
		return nil
	})
	return lines, err
}
