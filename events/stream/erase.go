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
	stream, err := s.js.Stream(ctx, BlobStream)
	if err != nil {
		return err
	}
	state := stream.CachedInfo().State
	if state.Msgs == 0 {
		return nil
	}
	consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{HeadersOnly: true, InactiveThreshold: requestTimeout})
	if err != nil {
		return err
	}
	messages, err := consumer.Messages()
	if err != nil {
		return err
	}
	defer messages.Stop()
	for {
		msg, err := messages.Next(jetstream.NextContext(ctx))
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Stream > state.LastSeq {
			return err
		}
		size, _ := strconv.ParseInt(msg.Headers().Get(nats.MsgSize), 10, 64) // the server writes it
		if visit(Stored{meta.Sequence.Stream, size, meta.Timestamp}); meta.NumPending == 0 {
			return nil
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
	stream, err := s.handle(ctx)
	if err != nil {
		return err
	}
	if err = stream.SecureDeleteMsg(ctx, at); err != nil {
		if _, gone := stream.GetMsg(ctx, at); errors.Is(gone, jetstream.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}
