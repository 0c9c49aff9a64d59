package node

import (
	"context"
	"runtime"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

// linger is how long an automatic node waits for a person's next command.
const linger = 5 * time.Second

func (n *Node) stopWhenIdle(ctx context.Context) error {
	own := 2 // the node's connection and its worker's
	if n.config.Passive {
		own = 1
	}
	busy, seen := time.Now(), uint64(0)
	for time.Since(busy) < linger {
		if !pause(ctx, linger/10) {
			return nil
		}
		open, ever := n.server.Clients()
		open, ever = open+int(n.httpOpen.Load()), ever+n.httpEver.Load()
		if open > own || ever != seen || !n.config.Passive && n.hasWork(ctx) {
			busy, seen = time.Now(), ever
		}
	}
	return errAsked
}

// hasWork takes a leader that cannot tell for one that has some.
func (n *Node) hasWork(ctx context.Context) bool {
	busy, err := n.leader.Busy(ctx, []string{api.KindSteps, api.KindModel, api.KindDream}, runtime.GOOS)
	return busy || err != nil
}
