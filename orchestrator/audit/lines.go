package audit

import (
	"bytes"
	"context"
	"sort"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
)

// mayHold reports whether a word can be in a stored line's text, without decoding it.
func mayHold(line []byte, word string) bool {
	return bytes.Contains(line, []byte(word)) || bytes.IndexByte(line, '\\') >= 0
}

// jobOf returns the id in a stored line of a job's event. No string before it
// can hold a bare quotation mark.
func jobOf(line []byte) []byte {
	_, rest, _ := bytes.Cut(line, []byte(`job":"`))
	id, _, _ := bytes.Cut(rest, []byte(`"`))
	return id
}

// decodeLine decodes and checks one event of a frame.
func decodeLine(schema *events.Schema, f *events.Frame, seq uint64, line []byte) (events.Event, error) {
	alone := events.Frame{Number: f.Number, Family: f.Family, First: seq, Body: line}
	if err := alone.Decode(schema); err != nil {
		return events.Event{}, err
	} else if len(alone.Events) == 0 {
		return events.Event{}, events.Damage(f.Number, seq, "event %d is blank", seq)
	}
	return alone.Events[0], nil
}

// lastFrameBefore returns the last frame, up to end, that begins before some point
// of the log, or 0. reached tells whether an event is at or past that point.
func lastFrameBefore(ctx context.Context, log *stream.Log, end uint64, reached func(events.Event) bool) (_ uint64, err error) {
	number := sort.Search(int(end), func(i int) bool {
		var first events.Event // of the next frame that has any, since a takeover's is empty
		for number := uint64(i) + 1; err == nil && first.Seq == 0 && number <= end; number++ {
			err = log.Pick(ctx, []uint64{number}, func(f *events.Frame) (err error) {
				for seq, line := range f.Lines() {
					first, err = decodeLine(log.Schema(), f, seq, line)
					break
				}
				return err
			})
		}
		return first.Seq == 0 || reached(first)
	})
	return uint64(number), err
}
