package service

import (
	"context"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

func (s *Service) serveBackups(pauses *sweep.Pauses) {
	serve(s, api.BeginBackup, func(ctx context.Context, _ Call, r api.BackupID) (api.BackupStart, error) {
		return s.beginBackup(ctx, pauses, r.ID)
	})
	serve(s, api.RenewBackup, func(ctx context.Context, _ Call, r api.BackupID) (api.None, error) {
		epoch, err := s.Leader.Log.Epoch(ctx) // a leader may not know yet that it was deposed
		if err == nil && !pauses.Renew(r.ID, epoch, time.Now()) {
			err = problem.New(problem.Conflict, "the backup may not be whole: the leader changed or the backup stalled, and files may have been erased meanwhile").
				WithHint("back up again")
		}
		return api.None{}, err
	})
	serve(s, api.EndBackup, func(_ context.Context, _ Call, r api.BackupID) (api.None, error) {
		pauses.End(r.ID)
		return api.None{}, nil
	})
}

func (s *Service) beginBackup(ctx context.Context, pauses *sweep.Pauses, id string) (start api.BackupStart, err error) {
	key, err := s.Notary.SealKey()
	if err != nil {
		return start, err
	}
	s.sweeping.Lock()
	pauses.Begin(id, s.Projection.Head().Epoch, time.Now())
	s.sweeping.Unlock()

	// No cursor may be past the head, and no secret that the log has may be missing.
	cursors, err := s.Leader.Log.Bucket(api.CursorsBucket).All(ctx)
	if err != nil {
		return start, err
	}
	// A sweep or a channel reads a frame a moment before the projection has it.
	if _, err := s.Leader.Do(ctx); err != nil {
		return start, err
	}
	head := s.Projection.Head()
	secrets, err := s.Leader.Log.Bucket(api.SecretsBucket).All(ctx)
	if err != nil {
		return start, err
	}
	start = api.BackupStart{Frames: head.Frame, Key: key.Public, Buckets: map[string]map[string][]byte{api.CursorsBucket: cursors, api.SecretsBucket: secrets}}
	start.Seal, err = key.Sign(head.Seal())
	return start, err
}
