package service

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Notary holds the key with which the log is sealed.
type Notary interface {
	SealKey() (events.SealKey, error)
}

func (s *Service) serveSeals() {
	serve(s, api.ShowSealKey, func(context.Context, Call, api.None) (api.PublicKey, error) {
		key, err := s.Notary.SealKey()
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

// Seal signs the head of the log.
func (s *Service) Seal() (events.Seal, error) { return s.sign(s.Projection.Head().Seal()) }

func (s *Service) sign(seal events.Seal) (events.Seal, error) {
	key, err := s.Notary.SealKey()
	if err != nil {
		return events.Seal{}, err
	}
	return key.Sign(seal)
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
