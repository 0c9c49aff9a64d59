package stream

import (
	"cmp"
	"context"
	"errors"
	"runtime"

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
	for _, number := range numbers {
		f, err := l.frame(ctx, number)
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
