package events

import (
	"context"
	"io"
)

// Blob names immutable content in the blob store. The zero Blob is empty
// content, which takes no space.
type Blob struct {
	At   uint64 `json:"at"`
	Size int64  `json:"size"`
	// Digest is the SHA-256, in hex, of the chunk at At: the content itself,
	// or for content of several chunks the list of them and their digests.
	Digest string `json:"digest"`
}

// Store keeps blobs. It is safe for concurrent use.
type Store interface {
	// Put stores all that r yields, durably, holding little of it in memory.
	Put(ctx context.Context, r io.Reader) (Blob, error)
	// Open reads length bytes of b from offset. It yields only bytes that it
	// has checked against the digest. Each call costs a round trip and reads
	// whole chunks of 512 KiB, so read neighbouring ranges in one.
	Open(ctx context.Context, b Blob, offset, length int64) (io.ReadCloser, error)
}

// Check reads all of b, and so checks it against its digest.
func Check(ctx context.Context, store Store, b Blob) error {
	r, err := store.Open(ctx, b, 0, b.Size)
	if err != nil {
		return err
	}
	defer r.Close()
	_, err = io.Copy(io.Discard, r)
	return err
}
