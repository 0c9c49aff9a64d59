package node

import (
	"cmp"
	"context"
	"encoding/json"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/orchestrator/api"
)

// defaultMinFreeDisk is kept for the results of jobs that are already admitted.
const defaultMinFreeDisk = 256 << 20

// host is the node as its service sees it.
type host struct {
	node  *Node
	roomy atomic.Int64 // when the disk last had room, in Unix milliseconds
}

func (h *host) Stop() { h.node.stop(errAsked) }

func (h *host) Room() error {
	const trustedFor = 100 // milliseconds
	now := time.Now().UnixMilli()
	if age := now - h.roomy.Load(); 0 <= age && age < trustedFor {
		return nil
	}
	var disk unix.Statfs_t
	if err := unix.Statfs(string(h.node.dir), &disk); err != nil {
		return err
	}
	least := cmp.Or(h.node.config.Settings.MinFreeDisk, defaultMinFreeDisk)
	if free := userfile.Size(disk.Bavail) * userfile.Size(disk.Bsize); free < least {
		return problem.New(problem.Full, "the server's disk has %d MiB free, and new jobs need %s", free>>20, least).
			WithHint("free some space, as with `kraal gc`, or lower min_free_disk in kraal.yaml")
	}
	h.roomy.Store(now)
	return nil
}

// LiveOutput gives nothing if the worker does not answer: its job will move on.
func (h *host) LiveOutput(ctx context.Context, worker string, request api.OutputRequest) (out api.Output) {
	ctx, cancel := context.WithTimeout(ctx, api.OutputWait+time.Second)
	defer cancel()
	data, err := json.Marshal(request)
	if err != nil {
		return out
	}
	reply, err := h.node.conn.RequestWithContext(ctx, api.OutputSubject(worker), data)
	if err != nil || json.Unmarshal(reply.Data, &out) != nil {
		return api.Output{}
	}
	return out
}
