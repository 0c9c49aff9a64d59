package front

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// cursorBucket holds how far each channel has got.
const cursorBucket = "KRAAL_CURSORS"

// cursor is a channel's place: past Head, and past the notice Seq beyond it.
type cursor struct {
	Head events.Head `json:"head"`
	Seq  uint64      `json:"seq"`
}

// Feed returns the service that gives a channel its notices. The cursor is kept
// under key, and the first time it is put at the end of the log.
func Feed(ctx context.Context, js jetstream.JetStream, s *service.Service, key string, channel extension.Channel) (extension.Service, error) {
	cursors, err := js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: cursorBucket})
	if err != nil {
		return nil, err
	}
	at := cursor{Head: s.Projection.Head()}
	save := func(ctx context.Context) error {
		data, err := json.Marshal(at)
		if err == nil {
			_, err = cursors.Put(ctx, key, data)
		}
		return err
	}
	if saved, err := cursors.Get(ctx, key); errors.Is(err, jetstream.ErrKeyNotFound) {
		if err := save(ctx); err != nil {
			return nil, err
		}
	} else if at = (cursor{}); err != nil {
		return nil, err
	} else if err := json.Unmarshal(saved.Value(), &at); err != nil {
		return nil, err
	}
	return func(ctx context.Context) error {
		return s.Leader.Log.Follow(ctx, at.Head, func(frame *events.Frame, after events.Head) error {
			for _, e := range frame.Events {
				status := projection.Noticed(e)
				if status == "" || e.Seq <= at.Seq {
					continue
				}
				// The log has a frame a moment before the projection does.
				err := s.Projection.AwaitJob(ctx, e.Job, func() (bool, error) { return s.Projection.Head().Events >= e.Seq, nil })
				if err != nil {
					return err
				}
				notice, err := s.Notice(ctx, e.Seq, status, e.Job)
				if err == nil {
					err = channel.Deliver(ctx, notice)
				}
				if err != nil {
					return err
				}
				at.Seq = e.Seq
				if err := save(context.WithoutCancel(ctx)); err != nil {
					return err
				}
			}
			at.Head = after
			return nil
		})
	}, nil
}
