package service

import (
	"context"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

func (s *Service) serveAudit() {
	serve(s, api.ShowState, func(context.Context, Call, api.None) (api.State, error) {
		snapshot, head, err := s.Projection.Snapshot()
		if err != nil {
			return api.State{}, err
		}
		digest, err := snapshot.Digest()
		return api.State{Frame: head.Frame, Root: head.Root, Digest: digest}, err
	})
}

// Notary holds the key with which the log is sealed.
type Notary interface {
	SealKey() (events.SealKey, error)
}

func (s *Service) serveSeals(notary Notary) {
	serve(s, api.ShowSealKey, func(context.Context, Call, api.None) (api.PublicKey, error) {
		key, err := notary.SealKey()
		return api.PublicKey{Key: key.Public}, err
	})
	serve(s, api.Seal, func(context.Context, Call, api.None) (events.Seal, error) {
		key, err := notary.SealKey()
		if err != nil {
			return events.Seal{}, err
		}
		return key.Sign(s.Projection.Head().Seal())
	})
}
