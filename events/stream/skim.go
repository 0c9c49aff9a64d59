package stream

import (
	"bytes"
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
)

// Skim visits the frames from after one number up to another, not decoded. A root
// spans all that went before, so it checks instead their marks and their numbering.
func (l *Log) Skim(ctx context.Context, after, end uint64, visit func(*events.Frame) error) error {
	var next uint64 // the number of the next event, once a frame has told it
	return l.consume(ctx, LogSubjects, after, end, func(f *events.Frame) error {
		if after++; f.Number != after {
			return events.Damage(after, next, "it is missing; the next frame is %d", f.Number)
		} else if next != 0 && f.First != next {
			return events.Damage(f.Number, next, "it starts at event %d, not %d", f.First, next)
		} else if err := f.CheckMarks(); err != nil {
			return err
		}
		next = f.First + uint64(bytes.Count(f.Body, []byte("\n")))
		return visit(f)
	})
}

// FamilyEnd returns the number of a family's last frame, or 0 if it has none.
func (l *Log) FamilyEnd(ctx context.Context, family events.Family) (uint64, error) {
	return Persist(ctx, func(ctx context.Context) (uint64, error) {
		s, err := l.handle.get(ctx)
		if err != nil {
			return 0, err
		}
		msg, err := s.GetLastMsgForSubject(ctx, logPrefix+string(family))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return 0, nil
		} else if err != nil {
			return 0, err
		}
		return msg.Sequence, nil
	})
}
