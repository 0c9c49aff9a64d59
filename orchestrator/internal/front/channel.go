package front

import (
	"context"
	"encoding/json"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// cursor is a channel's place: past Head, and past the notice Seq beyond it.
type cursor struct {
	Head events.Head `json:"head"`
	Seq  uint64      `json:"seq"`
}

// feed is one channel, whose progress is kept under key in cursors.
type feed struct {
	*service.Service
	cursors *stream.Bucket
	key     string
}

// Feed returns the service that gives a channel its notices, and seals if it takes
// them. Its cursor is kept under key, and the first time is put at the end of the log.
func Feed(ctx context.Context, js jetstream.JetStream, s *service.Service, key string, channel extension.Channel) (extension.Service, error) {
	f := feed{s, stream.NewBucket(js, api.CursorsBucket), key}
	first, err := json.Marshal(cursor{Head: s.Projection.Head()})
	if err == nil {
		_, err = f.cursors.Swap(ctx, key, first, 0) // unless it has one
	}
	return func(ctx context.Context) error {
		both, ctx := errgroup.WithContext(ctx)
		both.Go(func() error { return f.notices(ctx, channel) })
		if sealed, ok := channel.(extension.SealChannel); ok {
			both.Go(func() error { return f.seals(ctx, sealed) })
		}
		return both.Wait()
	}, err
}

// notices reads the cursor anew, since another node may have moved it.
func (f feed) notices(ctx context.Context, channel extension.Channel) error {
	var at cursor
	saved, _, err := f.cursors.Get(ctx, f.key)
	if err == nil {
		err = json.Unmarshal(saved, &at)
	}
	if err != nil {
		return err
	}
	return f.Leader.Log.Follow(ctx, at.Head, func(frame *events.Frame, after events.Head) error {
		for _, e := range frame.Events {
			status := projection.Noticed(e)
			if status == "" || e.Seq <= at.Seq {
				continue
			}
			if err := f.deliver(ctx, channel, e, status); err != nil {
				return err
			}
			at.Seq = e.Seq
			data, err := json.Marshal(at)
			if err == nil {
				err = f.cursors.Put(context.WithoutCancel(ctx), f.key, data)
			}
			if err != nil {
				return err
			}
		}
		at.Head = after
		return nil
	})
}

func (f feed) deliver(ctx context.Context, channel extension.Channel, e events.Event, status api.Status) error {
	// The log has a frame a moment before the projection does.
	err := f.Projection.AwaitJob(ctx, e.Job, func() (bool, error) { return f.Projection.Head().Events >= e.Seq, nil })
	if err != nil {
		return err
	}
	notice, err := f.Notice(ctx, e.Seq, status, e.Job)
	if err != nil {
		return err
	}
	return channel.Deliver(ctx, notice)
}

// seals delivers one a day. It returns a failure only after its pause, so that a
// channel which refuses seals still gets notices.
func (f feed) seals(ctx context.Context, channel extension.SealChannel) (err error) {
	for err == nil {
		err = f.sealToday(ctx, channel)
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(time.Minute):
		}
	}
	return err
}

func (f feed) sealToday(ctx context.Context, channel extension.SealChannel) error {
	key, today := f.key+".sealed", time.Now().UTC().Format(time.DateOnly)
	if last, _, err := f.cursors.Get(ctx, key); err != nil || string(last) == today {
		return err
	}
	seal, err := f.Seal()
	if err == nil {
		err = channel.DeliverSeal(ctx, seal)
	}
	if err != nil {
		return err
	}
	return f.cursors.Put(context.WithoutCancel(ctx), key, []byte(today))
}
