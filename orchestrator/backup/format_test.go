package backup

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"testing"

	"github.com/kraal/kraal/events/stream"
)

// A client chooses its chunks' size, up to what its cluster takes.
func TestAChunkLargerThanKraalMakesIsReadBack(t *testing.T) {
	var records bytes.Buffer
	want := bytes.Repeat([]byte{1}, 8<<20)
	if err := (&writer{records: &records}).add(record{Chunk: &stream.Copy{At: 1}}, want); err != nil {
		t.Fatal(err)
	}
	r := reader{records: bufio.NewReader(&records), digest: sha256.New()}
	if _, got, err := r.next(); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}
