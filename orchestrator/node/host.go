package node

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync/atomic"
	"time"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// outputInbox is where workers answer for live output. They may not publish to
// the node's own inbox, where JetStream acknowledges the log's frames.
const outputInbox = "kraal.reply.node.output."

// host is the node as its service sees it.
type host struct {
	node  *Node
	roomy atomic.Int64 // when the disk last had room, in Unix milliseconds
}

func (h *host) Stop() error {
	if h.node.clustered() {
		return problem.New(problem.Invalid, "a cluster has no one server to stop").WithHint("run `kraal shutdown` on each node's data folder")
	}
	h.node.stop(errAsked)
	return nil
}

func (h *host) Leading() bool { return h.node.leading() }

func (h *host) Servers(ctx context.Context) ([]stream.Server, error) {
	return stream.Servers(ctx, h.node.js)
}

func (h *host) Describe() api.NodeInfo { return h.node.describe() }

func (h *host) CatchUp(ctx context.Context) error {
	if h.Leading() {
		return nil
	}
	end, err := orchestrator.Call(ctx, h.node.peer, api.ReportNode, h.Describe())
	if err != nil {
		return err
	}
	return h.node.projection.AwaitEvent(ctx, end)
}

func (h *host) Forward(ctx context.Context, call api.Forwarded) (json.RawMessage, error) {
	return orchestrator.Call(ctx, h.node.peer, api.Op[api.Forwarded, json.RawMessage](api.Forward), call)
}

func (h *host) Room() error {
	if full := h.node.full.Load(); full != nil {
		return full
	}
	const trustedFor = 100 // milliseconds
	now := time.Now().UnixMilli()
	if age := now - h.roomy.Load(); 0 <= age && age < trustedFor {
		return nil
	}
	if err := h.node.checkDisk(); err != nil {
		return err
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
	answers, err := h.node.conn.SubscribeSync(outputInbox + rand.Text())
	if err != nil {
		return out
	}
	defer func() { _ = answers.Unsubscribe() }() // fails only once the connection has done it
	if h.node.conn.PublishRequest(api.OutputSubject(worker), answers.Subject, data) != nil {
		return out
	}
	reply, err := answers.NextMsgWithContext(ctx)
	if err != nil || json.Unmarshal(reply.Data, &out) != nil {
		return api.Output{}
	}
	return out
}
