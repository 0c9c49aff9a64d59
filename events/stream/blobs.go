package stream

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"io"
	"sync"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
)

const (
	chunkSize = 512 << 10
	// window is how many chunks of one blob travel at once. More would only
	// fill the stream's ingest queue.
	window = 4
)

// Blobs is the blob store. Content of up to one chunk is one message. Longer
// content is its chunks and then a list of them, which is stored as a blob in
// turn: 8 bytes of location and 32 of digest for each.
//
// On one server each chunk costs an fsync. Chunks share no message, since each must
// be erased alone. Nor do they share an atomic batch: the server stages that in a
// file, which takes six syncs, and then deletes the file without overwriting it.
type Blobs struct {
	Reader
	js      jetstream.JetStream
	buffers sync.Pool // of *bytes.Buffer
	stream  *handle
}

// NewBlobs returns the blob store on js.
func NewBlobs(js jetstream.JetStream) *Blobs {
	s := &Blobs{js: js, stream: &handle{js: js, name: BlobStream}, buffers: sync.Pool{New: func() any { return new(bytes.Buffer) }}}
	s.Reader = Reader{s.Chunk}
	return s
}

type chunk struct {
	At     uint64
	Digest [sha256.Size]byte
}

const chunkEntrySize = 8 + sha256.Size

// Put implements events.Store.
func (s *Blobs) Put(ctx context.Context, r io.Reader) (events.Blob, error) {
	var (
		chunks []*chunk
		size   int64
	)
	sending, sendCtx := errgroup.WithContext(ctx)
	sending.SetLimit(window)
	for more := true; more && sendCtx.Err() == nil; {
		buf := s.buffers.Get().(*bytes.Buffer)
		buf.Reset()
		n, err := buf.ReadFrom(io.LimitReader(r, chunkSize))
		if err != nil {
			_ = sending.Wait() // the reader's error is the cause
			return events.Blob{}, err
		}
		if more = n == chunkSize; n == 0 {
			break
		}
		c := new(chunk)
		chunks, size = append(chunks, c), size+n
		sending.Go(func() error {
			defer s.buffers.Put(buf)
			return s.send(sendCtx, buf.Bytes(), c)
		})
	}
	if err := sending.Wait(); err != nil {
		return events.Blob{}, err
	}
	if err := context.Cause(ctx); err != nil || size == 0 {
		return events.Blob{}, err
	}
	if len(chunks) == 1 {
		return events.Blob{At: chunks[0].At, Size: size, Digest: hex.EncodeToString(chunks[0].Digest[:])}, nil
	}
	var list []byte
	for _, c := range chunks {
		list = append(binary.BigEndian.AppendUint64(list, c.At), c.Digest[:]...)
	}
	blob, err := s.Put(ctx, bytes.NewReader(list))
	blob.Size = size
	return blob, err
}

// send stores one chunk and notes where. A resend may leave an unused copy.
func (s *Blobs) send(ctx context.Context, data []byte, c *chunk) error {
	ack, err := persistFor(ctx, len(data), func(ctx context.Context) (*jetstream.PubAck, error) {
		return s.js.Publish(ctx, BlobSubject, data)
	})
	if err != nil {
		return explainFull(err)
	}
	*c = chunk{At: ack.Sequence, Digest: sha256.Sum256(data)}
	return nil
}
