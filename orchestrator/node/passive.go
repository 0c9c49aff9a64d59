package node

import (
	"context"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/internal/problem"
)

// unwritable is JetStream for a passive node's log. A leader that cannot append
// never takes over, so it fires no timer, and answers each call with the reason.
type unwritable struct{ jetstream.JetStream }

func (unwritable) PublishMsg(context.Context, *nats.Msg, ...jetstream.PublishOpt) (*jetstream.PubAck, error) {
	return nil, problem.New(problem.Unavailable, "the server was started for an audit, and only reads").
		WithHint("`kraal serve`, or any command but `kraal audit`, replaces it")
}

// openToTokens admits the holders of tokens to a node that has no intake.
func (n *Node) openToTokens(context.Context) error {
	close(n.serving)
	return nil
}
