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
