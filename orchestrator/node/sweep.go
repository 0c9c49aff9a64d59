package node

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/leader"
	"github.com/kraal/kraal/orchestrator/internal/service"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

// sweepDaily frees abandoned uploads, and finishes a `kraal gc` that was cut
// short. A file's time says when it last did, since few servers run for a day.
func (n *Node) sweepDaily() {
	stamp := filepath.Join(string(n.dir), "swept")
	n.whileLeading(func(ctx context.Context) error {
		for {
			last, err := os.Stat(stamp)
			if err == nil {
				if !pause(ctx, time.Until(last.ModTime().Add(sweep.UploadLife))) {
					return nil
				} else if err := sweepAll(ctx, n.service); ctx.Err() != nil {
					return nil
				} else if _, damaged := errors.AsType[*events.Fault](err); damaged {
					return err // only a sweep reads the old frames
				} else if err != nil {
					n.config.Logger.Warn("cannot sweep the blob store", "error", err)
				}
			}
			if err := os.WriteFile(stamp, fmt.Appendln(nil, time.Now().Format(time.RFC3339)), 0o600); err != nil {
				n.config.Logger.Warn("daily sweeps are off", "error", err)
				return nil
			}
		}
	})
}

// ownCall is a call that the leader makes of itself.
func ownCall() service.Call {
	return service.Call{ForLeader: true, Caller: api.Caller{Role: api.Admin, Name: leader.Actor}}
}

func sweepAll(ctx context.Context, s *service.Service) error {
	for request := ""; ; request = `{"continue": true}` {
		reply, err := s.Call(ctx, ownCall(), api.Sweep.Name, []byte(request))
		if swept, _ := reply.(api.Swept); err != nil || !swept.More {
			return err
		}
	}
}
