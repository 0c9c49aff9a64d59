package backup

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"hash"
	"io"

	"github.com/klauspost/compress/s2"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
)

// A backup is a line that gives its format, and then an S2 stream of records.
const (
	format     = 1
	formatLine = "kraal backup %d\n"
	// maxLine is more than any message's headers take.
	maxLine = 2 << 20
	// maxBody is what NATS lets a cluster raise max_payload to, by default.
	maxBody = 64 << 20
)

// record is a line of JSON with one of its parts set, and then Size bytes.
type record struct {
	Start *opening     `json:"start,omitempty"`
	Entry *entry       `json:"entry,omitempty"`
	Frame *frameHeader `json:"frame,omitempty"`
	Chunk *stream.Copy `json:"chunk,omitempty"`
	End   *closing     `json:"end,omitempty"`
	Size  int          `json:"size"`
}

type opening struct {
	Seal   string `json:"seal"`
	Key    string `json:"key"`
	Frames uint64 `json:"frames"`
}

type entry struct {
	Bucket string `json:"bucket"`
	Key    string `json:"key"`
}

type closing struct {
	// LastChunk may have been erased, but its location must not be used again.
	LastChunk uint64 `json:"last_chunk"`
	SHA256    string `json:"sha256"` // of the records before this one
}

type frameHeader struct {
	Number uint64        `json:"number"`
	Family events.Family `json:"family"`
	Prev   uint64        `json:"prev"`
	Epoch  uint64        `json:"epoch"`
	Leader string        `json:"leader"`
	First  uint64        `json:"first"`
	Root   string        `json:"root"`
	Marks  []byte        `json:"marks"`
}

func headerOf(f *events.Frame) *frameHeader {
	return &frameHeader{f.Number, f.Family, f.Prev, f.Epoch, f.Leader, f.First, f.Root, f.Marks}
}

func (h *frameHeader) with(body []byte) *events.Frame {
	return &events.Frame{
		Number: h.Number, Family: h.Family, Prev: h.Prev, Epoch: h.Epoch, Leader: h.Leader, First: h.First, Root: h.Root, Marks: h.Marks, Body: body,
	}
}

type writer struct {
	packed  *s2.Writer
	digest  hash.Hash
	records io.Writer // to both
	err     error
}

func newWriter(out io.Writer) *writer {
	w := &writer{packed: s2.NewWriter(out, s2.WriterConcurrency(1)), digest: sha256.New()}
	w.records = io.MultiWriter(w.packed, w.digest)
	_, w.err = fmt.Fprintf(out, formatLine, format)
	return w
}

func (w *writer) add(r record, body []byte) error {
	if r.Size = len(body); w.err == nil {
		w.err = json.NewEncoder(w.records).Encode(r)
	}
	if w.err == nil {
		_, w.err = w.records.Write(body)
	}
	return w.err
}

func (w *writer) end(lastChunk uint64) error {
	if err := w.add(record{End: &closing{lastChunk, hex.EncodeToString(w.digest.Sum(nil))}}, nil); err != nil {
		return err
	}
	return w.packed.Close()
}
