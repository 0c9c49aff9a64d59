package node

import (
	"context"
	"time"

	"github.com/kraal/kraal/orchestrator/internal/service"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

// sweepDaily frees abandoned uploads, and finishes a `kraal gc` that was cut short.
func (n *Node) sweepDaily(s *service.Service) {
	n.background(func(ctx context.Context) error {
		for pause := sweep.UploadLife; ; {
			select {
			case <-ctx.Done():
				return nil
			case <-time.After(pause):
			}
			swept, err := s.Sweep(ctx)
			if err != nil && ctx.Err() == nil {
				n.config.Logger.Warn("cannot sweep the blob store", "error", err)
			}
			if pause = sweep.UploadLife; swept.More {
				pause = time.Minute
			}
		}
	})
}
