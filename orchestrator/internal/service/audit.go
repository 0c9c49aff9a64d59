package service

import (
	"context"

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
