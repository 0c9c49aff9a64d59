package stream

import (
	"context"
	"math"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
)

// Visit receives a checked, decoded frame and the head after it.
type Visit func(*events.Frame, events.Head) error

// Replay visits the frames from after head up to frame number end, and returns
// the last head that it reached.
func (l *Log) Replay(ctx context.Context, head events.Head, end uint64, visit Visit) (events.Head, error) {
	if head.Frame >= end {
		return head, nil
	}
	err := l.consume(ctx, LogSubjects, head.Frame, end, func(f *events.Frame) error {
		next, err := head.Check(f)
		if err == nil {
			err = f.Decode(l.schema)
		}
		if err == nil {
			err = visit(f, next)
		}
		if err == nil {
			head = next
		}
		return err
	})
	return head, err
}

// Follow visits the frames after head, old and new, until ctx ends.
func (l *Log) Follow(ctx context.Context, head events.Head, visit Visit) error {
	_, err := l.Replay(ctx, head, math.MaxUint64, visit)
	return err
}

// FollowFamily visits one family's frames, old and new, until ctx ends. Roots
// span all families, so it checks instead that each frame links to the last.
func (l *Log) FollowFamily(ctx context.Context, family events.Family, visit func(*events.Frame) error) error {
	var prev uint64
	return l.consume(ctx, logPrefix+string(family), 0, math.MaxUint64, func(f *events.Frame) error {
		if f.Prev != prev {
			return events.Damage(f.Prev, "it is missing; frame %d links to it", f.Number)
		}
		prev = f.Number
		if err := f.Decode(l.schema); err != nil {
			return err
		}
		return visit(f)
	})
}

// readAhead bounds the frames that a reader holds before it has visited them.
const readAhead = 8 << 20

func (l *Log) consume(ctx context.Context, subject string, after, end uint64, visit func(*events.Frame) error) error {
	messages, err := persist(ctx, func(ctx context.Context) (jetstream.MessagesContext, error) {
		consumer, err := l.js.OrderedConsumer(ctx, LogStream, jetstream.OrderedConsumerConfig{
			FilterSubjects: []string{subject}, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
			InactiveThreshold: requestTimeout,
		})
		if err != nil {
			return nil, err
		}
		return consumer.Messages(jetstream.PullMaxBytes(readAhead))
	})
	if err != nil {
		return err
	}
	defer messages.Stop()
	for after < end {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil {
			return err
		}
		after = meta.Sequence.Stream
		f, err := decode(after, msg.Subject(), msg.Headers(), msg.Data())
		if err != nil {
			return err
		}
		if err := visit(f); err != nil {
			return err
		}
	}
	return nil
}
