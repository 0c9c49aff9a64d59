package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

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

// Notary holds the key with which the log is sealed.
type Notary interface {
	SealKey() (events.SealKey, error)
}

// Seal signs the head of the log.
func (s *Service) Seal() (events.Seal, error) { return s.sign(s.Projection.Head().Seal()) }

func (s *Service) sign(seal events.Seal) (events.Seal, error) {
	key, err := s.Notary.SealKey()
	if err != nil {
		return events.Seal{}, err
	}
	return key.Sign(seal)
}

func (s *Service) serveSeals(notary Notary) {
	serve(s, api.ShowSealKey, func(context.Context, Call, api.None) (api.PublicKey, error) {
		key, err := notary.SealKey()
		return api.PublicKey{Key: key.Public}, err
	})
	serve(s, api.Seal, func(context.Context, Call, api.None) (events.Seal, error) { return s.Seal() })
	serve(s, api.SealBundle, func(ctx context.Context, call Call, r api.BundleRequest) (events.Seal, error) {
		seal, err := s.bundleSeal(ctx, call, r)
		if err != nil {
			return seal, err
		}
		return s.sign(seal)
	})
}

// bundleSeal takes the caller's word for nothing but the digest.
func (s *Service) bundleSeal(ctx context.Context, call Call, r api.BundleRequest) (seal events.Seal, err error) {
	trail, err := s.trail(call, r.Job)
	if err != nil {
		return seal, err
	}
	digest, err := hex.DecodeString(r.Digest)
	if err != nil || len(digest) != sha256.Size || r.Frame < trail.Frames[0] || r.Frame > trail.Head.Frame {
		return seal, problem.New(problem.Invalid, "a bundle's seal needs a SHA-256 digest, and a frame by which the job existed").
			WithHint("`kraal audit export` makes bundles")
	}
	if slices.Max(trail.Frames) > r.Frame {
		return seal, problem.New(problem.Conflict, "job %s has moved on since the export began", api.ShortID(trail.Job.ID)).
			WithHint("export it again, or once it has finished")
	}
	if holds, err := s.Leader.Log.Holds(ctx, trail.Head); err != nil {
		return seal, err
	} else if !holds {
		return seal, problem.New(problem.Damaged, "the log is not the one that the server wrote").WithHint("`kraal audit verify` finds the damage")
	}
	seal.Bundle = events.SealedBundle{Job: trail.Job.ID, Count: trail.Job.Count, Digest: hex.EncodeToString(digest)}
	err = s.Leader.Log.Pick(ctx, []uint64{r.Frame}, func(f *events.Frame) error {
		seal.Events, seal.Root = f.First-1+uint64(bytes.Count(f.Body, []byte("\n"))), f.Root
		return nil
	})
	return seal, err
}
