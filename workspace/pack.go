package workspace

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

const (
	// blockSize is the unit of reading, and the smallest hole.
	blockSize = 64 << 10
	// smallContent is how much content may be held in memory at once.
	smallContent = 512 << 10
)

// Pack names one blob that holds files' contents and then their manifest. The
// zero Pack holds no changes.
type Pack struct {
	events.Blob
	Manifest int64 `json:"manifest"` // the length of the manifest, which ends the blob
}

// opener opens the content of a file that is to be packed.
type opener func(path string) (io.ReadCloser, error)

// putPack stores entries, which are sorted by path, as one pack.
func putPack(ctx context.Context, store events.Store, entries []Entry, open opener) (Pack, error) {
	if len(entries) == 0 {
		return Pack{}, nil
	}
	var (
		total tally
		pack  Pack
		err   error
	)
	for _, e := range entries {
		if err := total.add(e); err != nil {
			return Pack{}, err
		}
	}
	p := packer{open: open, block: make([]byte, min(total.bytes, blockSize)), written: map[string]item{}}

	if total.bytes <= smallContent {
		var whole bytes.Buffer
		if pack.Manifest, err = p.write(ctx, &whole, entries); err != nil {
			return Pack{}, err
		}
		pack.Blob, err = store.Put(ctx, &whole)
		return pack, err
	}

	r, w := io.Pipe()
	done := make(chan struct{})
	go func() {
		defer close(done)
		buffered := bufio.NewWriterSize(w, smallContent)
		size, err := p.write(ctx, buffered, entries)
		if err == nil {
			err = buffered.Flush()
		}
		pack.Manifest = size
		w.CloseWithError(err)
	}()
	blob, err := store.Put(ctx, r)
	r.CloseWithError(err)
	<-done
	pack.Blob = blob
	return pack, err
}

// packer writes one pack.
type packer struct {
	open    opener
	block   []byte
	size    int64           // of the content so far
	written map[string]item // by digest, so that hard links and copies are stored once
}

// write sends the whole pack to w and returns the length of its manifest.
func (p *packer) write(ctx context.Context, w io.Writer, entries []Entry) (int64, error) {
	var manifest bytes.Buffer
	lines := json.NewEncoder(&manifest)
	for _, e := range entries {
		it := item{Entry: e}
		if earlier, ok := p.written[e.SHA256]; ok {
			it.at, it.holes = earlier.at, earlier.holes
		} else if e.Kind == File {
			if err := p.content(ctx, w, &it); err != nil {
				return 0, err
			}
			p.written[it.SHA256] = it
		}
		it.Artifact = it.Artifact && it.Kind == File
		if err := lines.Encode(it.line()); err != nil {
			return 0, err
		}
		if manifest.Len() > maxManifest {
			return 0, problem.New(problem.TooLarge, "the list of the files is over %d MiB", maxManifest>>20).
				WithHint("put them in an archive, or leave some out")
		}
	}
	return manifest.WriteTo(w)
}

// content sends one file to w, less its blocks of zeros, and completes its item.
func (p *packer) content(ctx context.Context, w io.Writer, it *item) error {
	it.at = p.size
	var offset int64
	return readContent(&it.Entry, p.open, p.block, func(block []byte) error {
		start := offset
		offset += int64(len(block))
		if !isHole(block) {
			p.size += int64(len(block))
			_, err := w.Write(block)
			return err
		}
		if last := len(it.holes) - 1; last >= 0 && it.holes[last].At+it.holes[last].Size == start {
			it.holes[last].Size += blockSize
		} else {
			it.holes = append(it.holes, hole{start, blockSize})
		}
		return ctx.Err()
	})
}

func isHole(block []byte) bool {
	return len(block) == blockSize && block[0] == 0 && bytes.Equal(block[1:], block[:blockSize-1])
}

// readContent reads the file e through buf, hands each block to use unless that
// is nil, and sets e's digest and media type. A file that no longer has e's
// size, or the digest that e already holds, is an error.
func readContent(e *Entry, open opener, buf []byte, use func([]byte) error) error {
	r, err := open(e.Path)
	if err != nil {
		return err
	}
	defer r.Close()

	sum := sha256.New()
	for left, first := e.Size, true; left > 0 || first; first = false {
		block := buf[:min(left, int64(len(buf)))]
		if _, err := io.ReadFull(r, block); errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return changedMeanwhile(e.Path)
		} else if err != nil {
			return fmt.Errorf("read %q: %w", e.Path, err)
		}
		if first {
			e.MediaType = mediaType(e.Path, block)
		}
		sum.Write(block)
		left -= int64(len(block))
		if use != nil {
			if err := use(block); err != nil {
				return err
			}
		}
	}
	// Reading to the end is also what makes an archive check its own checksum.
	more, err := r.Read(make([]byte, 1))
	if err != nil && !errors.Is(err, io.EOF) {
		return fmt.Errorf("read %q: %w", e.Path, err)
	}
	digest := hex.EncodeToString(sum.Sum(nil))
	if more > 0 || e.SHA256 != "" && e.SHA256 != digest {
		return changedMeanwhile(e.Path)
	}
	e.SHA256 = digest
	return nil
}

func changedMeanwhile(path string) error {
	return problem.New(problem.Conflict, "%q changed while it was being read", path).
		WithHint("try again when nothing is writing to it")
}
