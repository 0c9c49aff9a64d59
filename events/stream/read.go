package stream

import (
	"cmp"
	"context"
	"errors"
	"math"
	"runtime"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
)

// Visit receives a checked frame and the head after it.
type Visit func(*events.Frame, events.Head) error

// Replay visits the frames from after head up to frame number end, decoded, and
// returns the last head that it reached. It reads, checks and decodes a few
// frames ahead on other goroutines, but visits in order, on the caller's.
func (l *Log) Replay(ctx context.Context, head events.Head, end uint64, visit Visit) (events.Head, error) {
	type decoding struct {
		frame *events.Frame
		head  events.Head
		done  chan error
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ahead := make(chan decoding, min(2*runtime.GOMAXPROCS(0), 16))
	var scanErr error
	go func(from events.Head) {
		defer close(ahead)
		scanErr = l.Scan(ctx, from, end, func(f *events.Frame, next events.Head) error {
			d := decoding{f, next, make(chan error, 1)}
			go func() { d.done <- f.Decode(l.schema) }()
			ahead <- d
			return ctx.Err()
		})
	}(head)
	var err error
	for d := range ahead { // to its end, so that no goroutine outlives the call
		if decodeErr := <-d.done; err != nil {
			continue
		} else if err = decodeErr; err == nil {
			err = visit(d.frame, d.head)
		}
		if err != nil {
			cancel()
		} else {
			head = d.head
		}
	}
	if err != nil {
		return head, err
	}
	return head, scanErr
}

// Scan is Replay for a reader of stored lines: it leaves each frame's Events empty.
func (l *Log) Scan(ctx context.Context, head events.Head, end uint64, visit Visit) error {
	return l.consume(ctx, LogSubjects, head.Frame, end, func(f *events.Frame) (err error) {
		if head, err = head.Check(f); err != nil {
			return err
		}
		return visit(f, head)
	})
}

// Follow visits the frames after head, old and new, until ctx ends.
func (l *Log) Follow(ctx context.Context, head events.Head, visit Visit) error {
	_, err := l.Replay(ctx, head, endless, visit)
	return err
}

// FollowFamily visits one family's frames, old and new, until ctx ends.
func (l *Log) FollowFamily(ctx context.Context, family events.Family, visit func(*events.Frame) error) error {
	return l.ReplayFamily(ctx, family, endless, visit)
}

// ReplayFamily visits one family's frames, decoded, up to its frame number last.
// Roots span all families, so it checks instead that each links to the one before.
func (l *Log) ReplayFamily(ctx context.Context, family events.Family, last uint64, visit func(*events.Frame) error) error {
	var prev uint64
	return l.consume(ctx, logPrefix+string(family), 0, last, func(f *events.Frame) error {
		if f.Prev != prev {
			return events.Damage(f.Prev, 0, "it is missing; frame %d links to it", f.Number)
		}
		prev = f.Number
		if err := cmp.Or(f.CheckMarks(), f.Decode(l.schema)); err != nil {
			return err
		}
		return visit(f)
	})
}

// Pick visits the frames with the given numbers, not decoded. Out of their
// context, their roots cannot be checked.
func (l *Log) Pick(ctx context.Context, numbers []uint64, visit func(*events.Frame) error) error {
	s, err := l.stream(ctx)
	if err != nil {
		return err
	}
	for _, number := range numbers {
		f, err := getFrame(ctx, s, number)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return events.Damage(number, 0, "it is missing")
		} else if err == nil {
			err = f.CheckMarks()
		}
		if err == nil {
			err = visit(f)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const (
	// readAhead bounds the frames that a reader holds before it has visited them.
	readAhead = 8 << 20
	endless   = math.MaxUint64
	// stall is how long a reader waits for a frame before asking whether it will come.
	stall = 2 * time.Second
)

func (l *Log) consume(ctx context.Context, subject string, after, end uint64, visit func(*events.Frame) error) error {
	err := errStalled
	for wait := stall; errors.Is(err, errStalled) && after < end; wait = min(2*wait, patience) { // a slow link needs longer
		err = l.consumeOnce(ctx, subject, after, end, wait, func(f *events.Frame) error {
			after = f.Number
			return visit(f)
		})
	}
	if errors.Is(err, errStalled) { // there was nothing to read
		return nil
	}
	return err
}

// errStalled calls for a new consumer: JetStream deletes that of a reader who pauses.
var errStalled = errors.New("no frame came")

func (l *Log) consumeOnce(ctx context.Context, subject string, after, end uint64, wait time.Duration, visit func(*events.Frame) error) error {
	var consumer jetstream.Consumer
	messages, err := persist(ctx, func(ctx context.Context) (_ jetstream.MessagesContext, err error) {
		consumer, err = l.js.OrderedConsumer(ctx, LogStream, jetstream.OrderedConsumerConfig{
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
		waiting, cancel := ctx, func() {}
		if end != endless {
			waiting, cancel = context.WithTimeout(ctx, wait)
		}
		msg, err := messages.Next(jetstream.NextContext(waiting))
		cancel()
		if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
			if exhausted(ctx, consumer, after) {
				return events.Damage(after+1, 0, "JetStream has nothing more to give, though the log goes on to frame %d", end)
			}
			return errStalled
		} else if err != nil {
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

// exhausted reports whether a consumer has nothing after a frame. JetStream drops
// what fails its own checksums, and tells no consumer.
func exhausted(ctx context.Context, consumer jetstream.Consumer, after uint64) bool {
	info, err := consumer.Info(ctx)
	return err == nil && info.NumPending == 0 && (info.Delivered.Stream <= after || info.Delivered.Consumer == 0)
}
