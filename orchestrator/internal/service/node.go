package service

import (
	"context"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

func (s *Service) serveNode() {
	serve(s, api.StopServer, func(_ context.Context, _ Call, r api.StopRequest) (bool, error) {
		stop, err := projection.Read(s.Projection, func(state *core.State) (bool, error) {
			return !r.IfIdle || state.Totals[api.Running] == 0, nil
		})
		if stop {
			err = s.Node.Stop()
		}
		return stop, err
	})
	serve(s, api.ListWorkers, func(ctx context.Context, _ Call, _ api.None) ([]api.WorkerInfo, error) {
		return s.Leader.Workers(ctx)
	})

	serve(s, api.SetSecret, func(ctx context.Context, call Call, r api.Secret) (api.SecretSet, error) {
		set := api.SecretSet{Name: r.Name}
		if err := s.Secrets.Set(ctx, r.Name, r.Value); err != nil {
			return set, err
		}
		return set, s.once(ctx, call, core.Note{Payload: &set})
	})
	serve(s, api.RemoveSecret, func(ctx context.Context, call Call, r api.SecretRemoved) (api.SecretRemoved, error) {
		if err := s.Secrets.Remove(ctx, r.Name); err != nil {
			return r, err
		}
		return r, s.once(ctx, call, core.Note{Payload: &r})
	})
	serve(s, api.ListSecrets, func(ctx context.Context, _ Call, _ api.None) ([]string, error) { return s.Secrets.Names(ctx) })
}
