package stream

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/jetstream"
)

// Copy is a chunk, with all that the blob store knows of it.
type Copy struct {
	At       uint64 `json:"at"`
	Uploader string `json:"uploader,omitempty"`
	Data     []byte `json:"-"`
}

// Walk visits every chunk that the store holds now, unchecked and in order. Last
// is the highest location that was ever used. Nothing may be erased meanwhile.
func (s *Blobs) Walk(ctx context.Context, visit func(c Copy, last uint64) error) (last uint64, err error) {
	state, err := s.stream.state(ctx)
	if err != nil {
		return 0, err
	}
	for at := uint64(0); at < state.LastSeq; {
		msg, err := s.stream.message(ctx, chunkSize, at+1, jetstream.WithGetMsgSubject(BlobSubject)) // the first from there on
		if errors.Is(err, jetstream.ErrMsgNotFound) || err == nil && msg.Sequence > state.LastSeq {
			break
		} else if err == nil {
			at = msg.Sequence
			err = visit(Copy{at, msg.Header.Get(UploaderHeader), msg.Data}, state.LastSeq)
		}
		if err != nil {
			return 0, err
		}
	}
	return state.LastSeq, nil
}

// Extent is how much of the log JetStream holds. With fewer Frames than the number
// of the Last, it has dropped some that failed its checksums.
type Extent struct{ Last, Frames, Bytes uint64 }

// Extent returns the log's.
func (l *Log) Extent(ctx context.Context) (Extent, error) {
	state, err := l.handle.state(ctx)
	return Extent{state.LastSeq, state.Msgs, state.Bytes}, err
}

// Epoch returns the epoch of the log's last frame.
func (l *Log) Epoch(ctx context.Context) (uint64, error) {
	end, err := l.End(ctx)
	if err != nil {
		return 0, err
	}
	f, err := l.frame(ctx, end)
	if err != nil {
		return 0, err
	}
	return f.Epoch, nil
}

// Bucket returns a bucket beside the log.
func (l *Log) Bucket(name string) *Bucket { return NewBucket(l.js, name) }

// All returns the value of every key.
func (b *Bucket) All(ctx context.Context) (map[string][]byte, error) {
	keys, err := b.Keys(ctx)
	all := map[string][]byte{}
	for i := 0; i < len(keys) && err == nil; i++ {
		var value []byte
		if value, _, err = b.Get(ctx, keys[i]); value != nil {
			all[keys[i]] = value
		}
	}
	return all, err
}
