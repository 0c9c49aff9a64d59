package stream

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
)

// Stored is a chunk that the blob store holds.
type Stored struct {
	At   uint64
	Size int64
	Time time.Time
}

// Inventory visits the chunks that the store holds now, oldest first, without
// reading their content.
func (s *Blobs) Inventory(ctx context.Context, visit func(Stored)) error {
	state, err := s.stream.state(ctx)
	for after := uint64(0); err == nil && after < state.LastSeq; {
		after, err = s.inventory(ctx, after, state.LastSeq, visit)
	}
	return err
}

// inventory goes on from after a location until last, or until its consumer stalls,
// as it does when a server is lost. It returns how far it came.
func (s *Blobs) inventory(ctx context.Context, after, last uint64, visit func(Stored)) (uint64, error) {
	consumer, err := Persist(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return s.js.OrderedConsumer(ctx, BlobStream, jetstream.OrderedConsumerConfig{
			HeadersOnly: true, InactiveThreshold: requestTimeout, DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		})
	})
	if err != nil || consumer.CachedInfo().NumPending == 0 {
		return last, err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return after, err
	}
	defer messages.Stop()
	for {
		waiting, cancel := context.WithTimeout(ctx, requestTimeout)
		msg, err := messages.Next(jetstream.NextContext(waiting))
		if cancel(); errors.Is(err, context.DeadlineExceeded) {
			return after, ctx.Err()
		} else if err != nil {
			return after, err
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Stream > last {
			return last, err
		}
		after = meta.Sequence.Stream
		size, _ := strconv.ParseInt(msg.Headers().Get(nats.MsgSize), 10, 64) // the server writes it
		if visit(Stored{after, size, meta.Timestamp}); meta.NumPending == 0 {
			return last, nil
		}
	}
}

// Locations returns where b's chunks are, with those that list the others.
func (s *Blobs) Locations(ctx context.Context, b events.Blob) (locations []uint64, err error) {
	for ; b.Size > 0; b.Size = chunkCount(b.Size) * chunkEntrySize {
		chunks, err := s.chunks(ctx, b, 0, chunkCount(b.Size))
		if err != nil {
			return nil, err
		}
		for _, c := range chunks {
			locations = append(locations, c.At)
		}
		if len(chunks) == 1 {
			break
		}
	}
	return locations, nil
}

// Erase overwrites and deletes a chunk.
func (s *Blobs) Erase(ctx context.Context, at uint64) error {
	return s.delete(ctx, at, jetstream.Stream.SecureDeleteMsg)
}

// delete takes a chunk that is gone for deleted, as after a reply that was lost.
func (s *Blobs) delete(ctx context.Context, at uint64, how func(jetstream.Stream, context.Context, uint64) error) error {
	_, err := persistFor(ctx, chunkSize, func(ctx context.Context) (jetstream.Stream, error) {
		stream, err := s.stream.get(ctx)
		if err != nil {
			return nil, err
		}
		return stream, how(stream, ctx, at)
	})
	if err != nil {
		if _, gone := s.stream.message(ctx, chunkSize, at); errors.Is(gone, jetstream.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}
