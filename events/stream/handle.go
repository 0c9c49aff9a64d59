package stream

import (
	"context"
	"sync/atomic"

	"github.com/nats-io/nats.go/jetstream"
)

// handle is a stream that is looked up when it is first read.
type handle struct {
	js     jetstream.JetStream
	name   string
	stream atomic.Pointer[jetstream.Stream]
}

func (h *handle) get(ctx context.Context) (jetstream.Stream, error) {
	if known := h.stream.Load(); known != nil {
		return *known, nil
	}
	s, err := h.js.Stream(ctx, h.name)
	if err == nil {
		h.stream.Store(&s)
	}
	return s, err
}

// message returns the message at a sequence, which may have up to size bytes.
func (h *handle) message(ctx context.Context, size int, at uint64, options ...jetstream.GetMsgOpt) (*jetstream.RawStreamMsg, error) {
	return persistFor(ctx, size, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
		s, err := h.get(ctx)
		if err != nil {
			return nil, err
		}
		return s.GetMsg(ctx, at, options...)
	})
}
