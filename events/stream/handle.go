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

// state returns a stream's state as its leader has it.
func (h *handle) state(ctx context.Context) (jetstream.StreamState, error) {
	return Persist(ctx, func(ctx context.Context) (none jetstream.StreamState, _ error) {
		stream, err := h.js.Stream(ctx, h.name)
		if err != nil {
			return none, err
		} else if !led(stream.CachedInfo()) {
			return none, errNotYet
		}
		return stream.CachedInfo().State, nil
	})
}

// led reports whether a stream's leader gave this description. While there is
// none, a replica may answer from what it has.
func led(info *jetstream.StreamInfo) bool {
	return info.Config.Replicas <= 1 || info.Cluster != nil && info.Cluster.Leader != ""
}

// describe returns a stream's settings and state, from a replica if it has no leader.
func describe(ctx context.Context, js jetstream.JetStream, name string) (*jetstream.StreamInfo, error) {
	s, err := Persist(ctx, func(ctx context.Context) (jetstream.Stream, error) { return js.Stream(ctx, name) })
	if err != nil {
		return nil, err
	}
	return s.CachedInfo(), nil
}
