package node

import (
	"context"
	"time"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
)

// watchStorage watches the embedded server's disk, or else checks external NATS,
// now and every few seconds, since its operators can change it at any time.
func (n *Node) watchStorage(ctx context.Context) error {
	if !n.clustered() {
		n.background(n.outlastFullDisk)
		return nil
	}
	unseen, err := n.checkStorage(ctx)
	if err != nil {
		return err
	} else if unseen {
		n.config.Logger.Warn("cannot see that every NATS server has `sync_interval: always`; without it, a power cut can lose acknowledged jobs")
	}
	n.background(func(ctx context.Context) error {
		for pause(ctx, 5*time.Second) {
			if _, err := n.checkStorage(ctx); problem.Is(err, problem.Invalid) { // any other is an outage, which the leader reports
				return err
			}
		}
		return nil
	})
	return nil
}

// checkStorage refuses NATS that could lose events, and notes whether it is nearly full.
func (n *Node) checkStorage(ctx context.Context) (unseen bool, err error) {
	if err := stream.Check(ctx, n.js); err != nil {
		return false, err
	}
	servers, err := stream.Servers(ctx, n.js)
	if err != nil {
		return false, err
	}
	var full *problem.Error
	weigh := func(what string, used, limit int64) {
		if limit > 0 && used > limit/10*9 { // the rest is for results and erasure
			full = problem.New(problem.Full, "%s holds %d of its %d MiB, which leaves no room for new jobs", what, used>>20, limit>>20).
				WithHint("free some space with `kraal gc`, or raise that limit")
		}
	}
	for _, server := range servers {
		if server.Seen && !server.SyncAlways {
			return false, problem.New(problem.Invalid, "the NATS server %s acknowledges what it has not synced to disk", server.Name).
				WithHint("set `sync_interval: always` in its jetstream block")
		}
		unseen = unseen || !server.Seen
		weigh("the NATS server "+server.Name, server.Used, server.Limit)
	}
	if account, err := stream.Persist(ctx, n.js.AccountInfo); err == nil {
		weigh("the NATS account", int64(account.Store), account.Limits.MaxStore)
	}
	n.full.Store(full)
	return unseen, nil
}
