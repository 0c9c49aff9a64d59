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
}
