package stream

import (
	"context"
	"errors"
	"math"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
)

const (
	// readAhead bounds the bytes that a reader holds before it has visited them. To such a
	// bound nats.go gives a queue of a million places, so a follower, which stays, counts frames.
	readAhead, followAhead = 8 << 20, 32
	endless                = math.MaxUint64
	// stall is how long a reader waits for a frame before asking whether it will come.
	stall = time.Second
	// few frames are fetched sooner than a consumer is made.
	few = 16
)

// reader visits the frames on a subject from after one number up to another.
//
// A consumer is the fast way, but gives no sign when it is gone: JetStream
// deletes that of a reader who pauses, loses it with its server, and passes over
// what fails its own checksums. So whenever one is silent, the reader asks the
// stream's leader for frames one by one, which needs no consumer.
type reader struct {
	*Log
	subject    string
	after, end uint64
	visit      func(*events.Frame) error
	failed     error // what the frames or their visitor gave, as against the network
}

func (l *Log) consume(ctx context.Context, subject string, after, end uint64, visit func(*events.Frame) error) error {
	r := &reader{Log: l, subject: subject, after: after, end: end, visit: visit}
	for r.more() && ctx.Err() == nil {
		if r.end-r.after > few {
			r.subscribe(ctx)
		}
		if err := r.fetch(ctx); err != nil {
			return err
		}
	}
	if r.more() {
		return context.Cause(ctx)
	}
	return r.failed
}

func (r *reader) more() bool { return r.failed == nil && r.after < r.end }

func (r *reader) take(f *events.Frame, err error) {
	if r.failed = err; err == nil {
		r.after, r.failed = f.Number, r.visit(f)
	}
}

// subscribe reads through a consumer for as long as that works.
func (r *reader) subscribe(ctx context.Context) {
	making, cancel := context.WithTimeout(ctx, firstWait)
	defer cancel()
	consumer, err := r.js.CreateConsumer(making, LogStream, jetstream.ConsumerConfig{
		FilterSubject: r.subject, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: r.after + 1,
		AckPolicy: jetstream.AckNonePolicy, Replicas: 1, MemoryStorage: true, InactiveThreshold: requestTimeout,
	})
	if err != nil {
		return
	}
	var window jetstream.PullMessagesOpt = jetstream.PullMaxBytes(readAhead)
	if r.end == endless {
		window = jetstream.PullMaxMessages(followAhead)
	}
	messages, err := consumer.Messages(window)
	if err != nil {
		return
	}
	defer messages.Stop()
	for delivered, idle := uint64(0), true; r.more(); {
		waiting, cancel := context.WithTimeout(ctx, stall)
		msg, err := messages.Next(jetstream.NextContext(waiting))
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && idle && ctx.Err() == nil {
			_, err := r.next(ctx)
			idle = errors.Is(err, jetstream.ErrMsgNotFound) && r.end == endless
			continue // if a frame is there, it may be on its way
		} else if err != nil {
			return
		}
		meta, err := msg.Metadata()
		if delivered++; err != nil || meta.Sequence.Consumer != delivered { // one was lost on the way
			return
		}
		idle = true
		r.take(decode(meta.Sequence.Stream, msg.Subject(), msg.Headers(), msg.Data()))
	}
}

// fetch reads frames one by one, until there are no more or a consumer is worth another try.
func (r *reader) fetch(ctx context.Context) error {
	for start := time.Now(); r.more() && time.Since(start) < stall; {
		msg, err := r.next(ctx)
		switch {
		case err != nil && r.end == endless: // a follower outlasts any outage
			time.Sleep(retryPause)
			return nil
		case errors.Is(err, jetstream.ErrMsgNotFound):
			return events.Damage(r.after+1, 0, "JetStream has nothing more to give, though the log goes on to frame %d", r.end)
		case err != nil:
			return err
		}
		r.take(decode(msg.Sequence, msg.Subject, msg.Header, msg.Data))
	}
	return nil
}

func (r *reader) next(ctx context.Context) (*jetstream.RawStreamMsg, error) {
	return r.get(ctx, r.after+1, jetstream.WithGetMsgSubject(r.subject))
}
