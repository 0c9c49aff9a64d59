package events

import (
	"bytes"
	"slices"

	"github.com/goccy/go-json"

	"github.com/kraal/kraal/internal/problem"
)

const (
	// frameSize is where a frame is cut, unless one decision alone is larger.
	frameSize = 256 << 10
	// maxDecision leaves room for headers, marks included, in NATS's default payload of 1 MiB.
	maxDecision = 960 << 10
)

// Framer packs one leader's decisions into frames, in order and never cutting
// inside a decision.
type Framer struct {
	schema  *Schema
	leader  string
	head    Head     // after the frames already handed out
	open    []*Frame // cut, and not yet handed out
	growing Frame
	lines   bytes.Buffer
	enc     *json.Encoder
}

// NewFramer begins a new epoch after head. Its first frame is the empty one
// that claims that epoch.
func NewFramer(schema *Schema, head Head, leader string) *Framer {
	fr := &Framer{schema: schema, leader: leader, head: head, open: []*Frame{{Family: Epochs}}}
	fr.enc = json.NewEncoder(&fr.lines)
	fr.enc.SetEscapeHTML(false)
	return fr
}

// Add takes the numbered events of one decision, which are all of one family.
// If it fails it has taken none of them.
func (fr *Framer) Add(decision []Event) error {
	if len(decision) == 0 {
		return nil
	}
	fr.lines.Reset()
	for i := range decision {
		if err := fr.enc.Encode(&decision[i]); err != nil {
			return problem.New(problem.Invalid, "cannot record %s: %v", decision[i].Type, err)
		}
	}
	if fr.lines.Len() > maxDecision {
		return problem.New(problem.TooLarge, "this change takes %d KiB to record; the limit is %d KiB", fr.lines.Len()>>10, maxDecision>>10).
			WithHint("split it into smaller changes")
	}
	family := fr.schema.Family(decision[0].Type)
	f := &fr.growing
	if f.Family != family || len(f.Body)+fr.lines.Len() > frameSize {
		fr.cut()
	}
	f.Family, f.Body, f.Events = family, append(f.Body, fr.lines.Bytes()...), append(f.Events, decision...)
	return nil
}

// cut ends the growing frame, and keeps its buffers for the next.
func (fr *Framer) cut() {
	if f := &fr.growing; len(f.Events) > 0 {
		fr.open = append(fr.open, &Frame{Family: f.Family, Body: bytes.Clone(f.Body), Events: slices.Clone(f.Events)})
		f.Body, f.Events = f.Body[:0], f.Events[:0]
	}
}

// Next finishes the oldest frame and returns it with the head after it. The
// frame is nil when nothing is waiting.
func (fr *Framer) Next() (*Frame, Head, error) {
	if fr.cut(); len(fr.open) == 0 {
		return nil, fr.head, nil
	}
	f := fr.open[0]
	fr.open[0], fr.open = nil, fr.open[1:]
	f.Number, f.First, f.Prev = fr.head.Frame+1, fr.head.Events+1, fr.head.Latest[f.Family]
	f.Leader, f.Epoch = fr.leader, fr.head.Epoch
	if f.Family == Epochs {
		f.Epoch++
	}
	var err error
	fr.head, f.Marks, err = fr.head.after(f)
	f.Root = fr.head.Root
	return f, fr.head, err
}
