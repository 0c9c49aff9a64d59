package workspace

import (
	"bytes"
	"testing"

	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/internal/problem"
)

func TestReadRangeAcrossHoles(t *testing.T) {
	var content []byte
	for i, kept := range []bool{false, true, false, false, true, true, false} {
		block := make([]byte, blockSize)
		for j := 0; kept && j < len(block); j++ {
			block[j] = byte(i + j%251)
		}
		content = append(content, block...)
	}
	content = append(content, "end"...)
	store, files := streamtest.Blobs(t), NewBuilder()
	check(t, files.AddBytes("before", []byte("so that the file does not start its pack")))
	check(t, files.AddBytes("sparse", content))
	pack, err := files.Upload(t.Context(), store)
	check(t, err)
	tree, err := Load(t.Context(), store, pack)
	check(t, err)

	size := int64(len(content))
	marks := []int64{0, 1, blockSize, blockSize + 1, 2*blockSize - 1, 3 * blockSize, 5*blockSize + 7, size - 4, size}
	for i, from := range marks {
		for _, to := range marks[i:] {
			if got, err := tree.ReadRange(t.Context(), "sparse", from, to-from); err != nil || !bytes.Equal(got, content[from:to]) {
				t.Errorf("from %d to %d: wrong bytes, or %v", from, to, err)
			}
		}
	}
	_, err = tree.ReadRange(t.Context(), "sparse", size, 1)
	wantProblem(t, err, problem.Invalid, "not within")
}
