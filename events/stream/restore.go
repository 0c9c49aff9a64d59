package stream

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// unfinishedBucket exists while a restore is under way. Any part of a log is a
// sound log too, so nothing else would show that one was cut short.
const unfinishedBucket = "KRAAL_RESTORING"

// What a Restore sends before it waits for the acknowledgements.
const maxUnacked, maxUnackedBytes = 256, 8 << 20

// Restore fills an empty log and blob store, each message at its old sequence.
// Frames and chunks must each come in order.
type Restore struct {
	js      jetstream.JetStream
	buckets []string
	blobs   *Blobs
	chunks  uint64 // the last location that was sent

	unacked []unacked
	bytes   int
}

type unacked struct {
	jetstream.PubAckFuture
	seq uint64
	gap bool
}

// CheckRestored refuses a log whose restore has not ended.
func (l *Log) CheckRestored(ctx context.Context) error {
	if unfinished, err := restoring(ctx, l.js); !unfinished {
		return err
	}
	return problem.New(problem.Damaged, "the log is incomplete: a restore is under way, or was cut short").
		WithHint("let `kraal restore` end, or run it again")
}

func restoring(ctx context.Context, js jetstream.JetStream) (bool, error) {
	_, err := Persist(ctx, func(ctx context.Context) (jetstream.KeyValue, error) { return js.KeyValue(ctx, unfinishedBucket) })
	if errors.Is(err, jetstream.ErrBucketNotFound) {
		return false, nil
	}
	return err == nil, err
}

// BeginRestore refuses streams that were ever written, unless by a restore that did
// not end, whose work it clears. The named buckets are restored with the streams.
func BeginRestore(ctx context.Context, js jetstream.JetStream, buckets ...string) (r *Restore, err error) {
	r = &Restore{js: js, buckets: buckets, blobs: NewBlobs(js)}
	if unfinished, err := restoring(ctx, js); err != nil {
		return nil, err
	} else if unfinished {
		if err := r.Abandon(ctx); err != nil {
			return nil, err
		}
	}
	frames, err := NewLog(js, nil).End(ctx)
	if err != nil {
		return nil, err
	}
	if chunks, err := r.blobs.stream.state(ctx); err != nil {
		return nil, err
	} else if frames+chunks.LastSeq > 0 {
		return nil, problem.New(problem.Conflict, "there is a Kraal here already, and a restore replaces nothing").
			WithHint("restore into a new data folder with --data, or into a cluster on which no node has started")
	}
	return r, NewBucket(js, unfinishedBucket).Put(ctx, "begun", []byte(time.Now().UTC().Format(time.RFC3339)))
}

// Frame stores the log's next frame.
func (r *Restore) Frame(ctx context.Context, f *events.Frame) error {
	return r.send(ctx, encode(f), unacked{seq: f.Number})
}

// Chunk stores a chunk where it was.
func (r *Restore) Chunk(ctx context.Context, c Copy) error {
	if err := r.Skip(ctx, c.At-1); err != nil {
		return err
	}
	msg := &nats.Msg{Subject: BlobSubject, Data: c.Data}
	if r.chunks = c.At; c.Uploader != "" {
		msg.Header = nats.Header{UploaderHeader: {c.Uploader}}
	}
	return r.send(ctx, msg, unacked{seq: c.At})
}

// Skip uses up the blob store's locations up to last. A client cannot choose a
// sequence, so it stores an empty message in each and deletes that.
func (r *Restore) Skip(ctx context.Context, last uint64) (err error) {
	for r.chunks < last && err == nil {
		r.chunks++
		err = r.send(ctx, &nats.Msg{Subject: BlobSubject}, unacked{seq: r.chunks, gap: true})
	}
	return err
}

// Entry stores an entry of one of the buckets.
func (r *Restore) Entry(ctx context.Context, bucket, key string, value []byte) error {
	if !slices.Contains(r.buckets, bucket) {
		return fmt.Errorf("there is no bucket %.64q to restore", bucket)
	}
	return NewBucket(r.js, bucket).Put(ctx, key, value)
}

func (r *Restore) send(ctx context.Context, msg *nats.Msg, sent unacked) (err error) {
	if sent.PubAckFuture, err = r.js.PublishMsgAsync(msg); err != nil {
		return err
	}
	r.unacked, r.bytes = append(r.unacked, sent), r.bytes+len(msg.Data)
	if len(r.unacked) < maxUnacked && r.bytes < maxUnackedBytes {
		return nil
	}
	return r.Flush(ctx)
}

// Flush returns once all that was sent is stored where it belongs.
func (r *Restore) Flush(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, problem.New(problem.Unavailable, "JetStream has stopped acknowledging the restore").
		WithHint("check that it is running and that its disk is not full, and restore again"))
	defer cancel()
	var deleting errgroup.Group
	deleting.SetLimit(4 * window)
	var err error
	for _, sent := range r.unacked {
		if err = sent.await(ctx); err != nil {
			break
		} else if sent.gap {
			deleting.Go(func() error { return r.blobs.delete(ctx, sent.seq, jetstream.Stream.DeleteMsg) })
		}
	}
	r.unacked, r.bytes = nil, 0
	return errors.Join(err, deleting.Wait())
}

func (u unacked) await(ctx context.Context) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case err := <-u.Err():
		return explainFull(err)
	case ack := <-u.Ok():
		if ack.Sequence != u.seq {
			return problem.New(problem.Conflict, "message %d of %s was stored as %d", u.seq, ack.Stream, ack.Sequence).
				WithHint("see that no node and no other restore is running, and restore again")
		}
		return nil
	}
}

// Finish opens the log to nodes. Flush first.
func (r *Restore) Finish(ctx context.Context) error {
	return r.js.DeleteKeyValue(ctx, unfinishedBucket)
}

// Abandon leaves the streams as they were before the restore.
func (r *Restore) Abandon(ctx context.Context) error {
	select { // so that nothing on its way lands in the new streams
	case <-r.js.PublishAsyncComplete():
	case <-ctx.Done():
	}
	for _, name := range []string{LogStream, BlobStream} {
		stream, err := r.js.Stream(ctx, name)
		if err == nil {
			err = r.js.DeleteStream(ctx, name)
		}
		if err == nil {
			_, err = r.js.CreateStream(ctx, stream.CachedInfo().Config)
		}
		if err != nil {
			return err
		}
	}
	for _, bucket := range r.buckets {
		if err := r.js.DeleteKeyValue(ctx, bucket); err != nil && !errors.Is(err, jetstream.ErrBucketNotFound) {
			return err
		}
	}
	return r.Finish(ctx)
}
