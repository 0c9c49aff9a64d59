package workspace

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"hash"
	"io"
	"net/http"
	"slices"

	"github.com/kraal/kraal/internal/problem"
)

// content reads one file from its stored bytes: it fills the holes and checks
// the digest. It withholds the last read of a file that fails the check.
type content struct {
	ctx    context.Context
	item   item
	stored io.Reader
	offset int64
	sum    hash.Hash
}

func newContent(ctx context.Context, it item, stored io.Reader) *content {
	return &content{ctx: ctx, item: it, stored: stored, sum: sha256.New()}
}

func (c *content) Read(p []byte) (int, error) {
	if err := c.ctx.Err(); err != nil {
		return 0, err
	}
	next := hole{At: c.item.Size}
	if len(c.item.holes) > 0 {
		next = c.item.holes[0]
	}
	if c.offset < next.At {
		p = p[:min(int64(len(p)), next.At-c.offset)]
		if _, err := io.ReadFull(c.stored, p); errors.Is(err, io.EOF) {
			return 0, io.ErrUnexpectedEOF
		} else if err != nil {
			return 0, err
		}
	} else {
		left := next.At + next.Size - c.offset
		p = p[:min(int64(len(p)), left)]
		clear(p)
		if int64(len(p)) == left && len(c.item.holes) > 0 {
			c.item.holes = c.item.holes[1:]
		}
	}
	c.sum.Write(p)
	if c.offset += int64(len(p)); c.offset < c.item.Size {
		return len(p), nil
	}
	if hex.EncodeToString(c.sum.Sum(nil)) != c.item.SHA256 {
		return 0, problem.New(problem.Damaged, "the stored content of %q does not match its digest", c.item.Path).
			WithHint("send the file again; if a job wrote it, run kraal audit verify")
	}
	return len(p), io.EOF
}

func (t *Tree) openRange(ctx context.Context, layer int, at, length int64) (io.ReadCloser, error) {
	if length == 0 {
		return http.NoBody, nil
	}
	return t.store.Open(ctx, t.chain[layer].Blob, at, length)
}

// readFiles hands each file's content to use, which must read it all. It goes in
// stored order, and opens the store once for each run of neighbouring files.
func (t *Tree) readFiles(ctx context.Context, files []item, use func(item, io.Reader) error) error {
	slices.SortFunc(files, func(a, b item) int {
		return cmp.Or(cmp.Compare(a.Layer, b.Layer), cmp.Compare(a.at, b.at), cmp.Compare(a.stored(), b.stored()))
	})
	for len(files) > 0 {
		n := 1
		for n < len(files) && (follows(files[n-1], files[n]) || repeats(files[n-1], files[n])) {
			n++
		}
		if err := t.readRun(ctx, files[:n], use); err != nil {
			return err
		}
		files = files[n:]
	}
	return nil
}

// follows reports whether reading on from a to b is cheaper than a new request.
func follows(a, b item) bool {
	gap := b.at - a.at - a.stored()
	return a.Layer == b.Layer && gap >= 0 && gap <= smallContent
}

// repeats reports whether b shares a's content, and that fits in memory.
func repeats(a, b item) bool {
	return a.Layer == b.Layer && a.at == b.at && a.stored() == b.stored() && a.stored() <= smallContent
}

func (t *Tree) readRun(ctx context.Context, run []item, use func(item, io.Reader) error) error {
	offset, last := run[0].at, run[len(run)-1]
	pack, err := t.openRange(ctx, last.Layer, offset, last.at+last.stored()-offset)
	if err != nil {
		return err
	}
	defer pack.Close()

	var held bytes.Buffer // the content that the next file repeats
	for i, it := range run {
		var stored io.Reader = bytes.NewReader(held.Bytes())
		if i == 0 || !repeats(run[i-1], it) {
			if _, err := io.CopyN(io.Discard, pack, it.at-offset); err != nil {
				return err
			}
			offset, stored = it.at+it.stored(), pack
			if held.Reset(); i+1 < len(run) && repeats(it, run[i+1]) {
				stored = io.TeeReader(pack, &held)
			}
		}
		if err := use(it, newContent(ctx, it, stored)); err != nil {
			return err
		}
	}
	return nil
}
