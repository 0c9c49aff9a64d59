package events

import (
	"bytes"
	"iter"

	"github.com/kraal/kraal/internal/problem"
)

// Format is the version of the frame and event formats that this build writes.
const Format = 1

// Epochs is the family of the empty frame with which a leader takes over.
const Epochs Family = "epoch"

// Frame is one message of the log: whole decisions of one family, in order.
type Frame struct {
	Number uint64 // place in the log, from 1
	Family Family
	Prev   uint64 // number of the family's previous frame, or 0
	Epoch  uint64 // grows by one with each takeover
	Leader string // tells rivals for one epoch apart
	First  uint64 // number of the first event in Body
	Root   string // RFC 6962 root, in hex, over all events up to the end of Body
	Marks  []byte // the start of each event's leaf hash, which shows where a wrong root comes from
	Body   []byte // JSON Lines

	Events []Event // Body, decoded
}

// Decode fills f.Events from f.Body, and checks their numbers and family.
func (f *Frame) Decode(schema *Schema) error {
	f.Events = make([]Event, 0, bytes.Count(f.Body, newline))
	for want, line := range f.Lines() {
		f.Events = append(f.Events, Event{})
		e := &f.Events[want-f.First]
		switch family, err := schema.decode(line, e); {
		case err != nil:
			return Damage(f.Number, want, "event %d is unreadable: %v", want, err)
		case e.Seq != want:
			return Damage(f.Number, want, "event %d stands where event %d belongs", e.Seq, want)
		case family != f.Family:
			return Damage(f.Number, want, "event %d, %s, is not of the family %q", want, e.Type, f.Family)
		}
	}
	return nil
}

var newline = []byte{'\n'}

// Lines yields each event's number and its stored bytes, without the newline.
func (f *Frame) Lines() iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		seq := f.First
		for line := range bytes.Lines(f.Body) {
			if !yield(seq, bytes.TrimSuffix(line, newline)) {
				return
			}
			seq++
		}
	}
}

// Fault is an error that names the first event that cannot be trusted.
type Fault struct {
	Seq uint64 // 0 if it is not known
	Err error
}

func (f *Fault) Error() string { return f.Err.Error() }
func (f *Fault) Unwrap() error { return f.Err }

// Damage returns the Fault for a frame that fails a check at the event seq.
func Damage(frame, seq uint64, format string, args ...any) error {
	return &Fault{seq, problem.New(problem.Damaged, "the log is damaged at frame %d: "+format, append([]any{frame}, args...)...).
		WithHint("put the latest backup into a new data folder with `kraal restore`")}
}
