package workspace

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/kraal/kraal/events"
)

// oneBlob serves a pack from memory, since a fake clock cannot wait on a server.
type oneBlob struct {
	events.Store
	data []byte
}

func (s oneBlob) Open(_ context.Context, _ events.Blob, offset, length int64) (io.ReadCloser, error) {
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(s.data), offset, length)), nil
}

func TestRecent(t *testing.T) {
	r, b := newRig(t), NewBuilder()
	for i := range 200 {
		check(t, b.AddBytes(fmt.Sprint(i), nil))
	}
	pack := r.upload(b)
	data, err := events.ReadRange(t.Context(), r.store, pack.Blob, 0, pack.Size)
	check(t, err)

	synctest.Test(t, func(t *testing.T) {
		var recent Recent
		load := func(chain ...Pack) *Tree {
			tree, err := recent.Load(t.Context(), oneBlob{data: data}, chain...)
			check(t, err)
			return tree
		}
		first := load(pack)
		equal(t, load(pack, pack) == first, false)
		equal(t, load(pack) == first, true)

		time.Sleep(recentFor + time.Second)
		second := load(pack)
		equal(t, second == first, false)

		huge := &Tree{items: make(index, maxRecentEntries)}
		for i := range maxRecentEntries {
			huge.items[fmt.Sprint(i)] = item{}
		}
		recent.keep(huge)
		equal(t, load(pack) == second, false)
		equal(t, len(recent.trees), 1)
	})
}
