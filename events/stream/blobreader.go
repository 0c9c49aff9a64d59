package stream

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// Reader reads blobs from their chunks, wherever those are kept.
type Reader struct{ Source Source }

// Source is as Blobs.Chunk, and may be called from several goroutines.
type Source func(ctx context.Context, at uint64) ([]byte, error)

// Put refuses, so that a Reader is an events.Store that cannot be written.
func (Reader) Put(context.Context, io.Reader) (events.Blob, error) {
	return events.Blob{}, errors.ErrUnsupported
}

// Open implements events.Store.
func (s Reader) Open(ctx context.Context, b events.Blob, offset, length int64) (io.ReadCloser, error) {
	if offset < 0 || length < 0 || offset > b.Size || length > b.Size-offset {
		return nil, problem.New(problem.Invalid, "%d bytes from offset %d are not within a blob of %d", length, offset, b.Size)
	}
	if length == 0 {
		return io.NopCloser(bytes.NewReader(nil)), nil
	}
	chunks, err := s.chunks(ctx, b, offset/chunkSize, chunkCount(offset+length))
	if err != nil {
		return nil, err
	}
	return &blobReader{ctx: ctx, store: s, chunks: chunks, size: b.Size, offset: offset, end: offset + length}, nil
}

func chunkCount(size int64) int64 { return (size-1)/chunkSize + 1 }

// chunks returns b's chunks from number first up to, but without, end.
func (s Reader) chunks(ctx context.Context, b events.Blob, first, end int64) ([]chunk, error) {
	if b.Size <= chunkSize {
		digest, err := hex.DecodeString(b.Digest)
		if err != nil || len(digest) != sha256.Size {
			return nil, problem.New(problem.Invalid, "%.70q is not a SHA-256 digest", b.Digest)
		}
		return []chunk{{b.At, [sha256.Size]byte(digest)}}, nil
	}
	b.Size = chunkCount(b.Size) * chunkEntrySize
	list, err := events.ReadRange(ctx, s, b, first*chunkEntrySize, (end-first)*chunkEntrySize)
	if err != nil {
		return nil, err
	}
	chunks := make([]chunk, end-first)
	_, err = binary.Decode(list, binary.BigEndian, chunks)
	return chunks, err
}

// fetch reads one chunk and checks its digest.
func (s Reader) fetch(ctx context.Context, c chunk) ([]byte, error) {
	data, err := s.Source(ctx, c.At)
	switch {
	case err != nil:
		return nil, err
	case data == nil:
		return nil, damagedChunk(c, "is missing")
	case sha256.Sum256(data) != c.Digest:
		return nil, damagedChunk(c, "does not match its digest")
	}
	return data, nil
}

// Chunk returns the chunk at a location, unchecked, or nil if there is none.
func (s *Blobs) Chunk(ctx context.Context, at uint64) ([]byte, error) {
	msg, err := s.stream.message(ctx, chunkSize/2, at)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return msg.Data, nil
}

func damagedChunk(c chunk, how string) error {
	return problem.New(problem.Damaged, "chunk %d of the blob store %s", c.At, how).WithHint("see `kraal restore`")
}

// blobReader reads a range of a blob, fetching a window of chunks ahead.
type blobReader struct {
	ctx    context.Context
	store  Reader
	chunks []chunk        // not yet asked for
	ahead  []chan fetched // asked for, in order
	ready  []byte         // checked and unread
	err    error

	size, offset, end int64 // of the blob; of the byte after ready; of the range
}

type fetched struct {
	chunk
	data []byte
	err  error
}

func (r *blobReader) Read(p []byte) (int, error) {
	if len(r.ready) == 0 && r.err == nil {
		r.err = r.fill()
	}
	if r.err != nil {
		return 0, r.err
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *blobReader) fill() error {
	for ; len(r.chunks) > 0 && len(r.ahead) < window; r.chunks = r.chunks[1:] {
		c, result := r.chunks[0], make(chan fetched, 1)
		r.ahead = append(r.ahead, result)
		go func() {
			data, err := r.store.fetch(r.ctx, c)
			result <- fetched{c, data, err}
		}()
	}
	if len(r.ahead) == 0 {
		return io.EOF
	}
	next := <-r.ahead[0]
	r.ahead = r.ahead[1:]
	if next.err != nil {
		return next.err
	}
	start := r.offset - r.offset%chunkSize
	if int64(len(next.data)) != min(chunkSize, r.size-start) {
		return damagedChunk(next.chunk, "is not of the recorded size")
	}
	r.ready = next.data[r.offset-start : min(chunkSize, r.end-start)]
	r.offset += int64(len(r.ready))
	return nil
}

// Close waits for the chunks that are on their way.
func (r *blobReader) Close() error {
	for _, result := range r.ahead {
		<-result
	}
	r.ahead, r.chunks, r.ready = nil, nil, nil
	return nil
}
