package workspace

import (
	"context"
	"io"

	"github.com/kraal/kraal/internal/problem"
)

// ReadRange returns length bytes from offset of the file at name, without
// reading what comes before them. The store checks the bytes against the pack's
// digest; only Open can check the file's own.
func (t *Tree) ReadRange(ctx context.Context, name string, offset, length int64) ([]byte, error) {
	it, err := t.file(name)
	if err != nil {
		return nil, err
	}
	if offset < 0 || length < 0 || offset > it.Size || length > it.Size-offset {
		return nil, problem.New(problem.Invalid, "%d bytes from offset %d are not within %q", length, offset, name)
	}
	data := make([]byte, length)
	// Each stretch between two holes is stored right after the one before it.
	start, stored := int64(0), it.at
	for _, gap := range append(it.holes[:len(it.holes):len(it.holes)], hole{At: it.Size}) {
		if from, to := max(start, offset), min(gap.At, offset+length); from < to {
			r, err := t.openRange(ctx, it.Layer, stored+from-start, to-from)
			if err != nil {
				return nil, err
			}
			_, err = io.ReadFull(r, data[from-offset:to-offset])
			if _ = r.Close(); err != nil {
				return nil, err
			}
		}
		start, stored = gap.At+gap.Size, stored+gap.At-start
	}
	return data, nil
}
