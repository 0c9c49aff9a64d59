// Package audit reads and checks the history. It needs only the right to read
// the log, trusts nothing that the server says, and runs no job.
package audit

import (
	"context"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
)

// Filter selects the events that match all of its fields that are set.
type Filter struct {
	Job  string // a whole id
	Type string // a type, or the part of some before the dot
}

func (f Filter) matches(e events.Event) bool {
	return (f.Job == "" || e.Job == f.Job) && (f.Type == "" || e.Type == f.Type || strings.HasPrefix(e.Type, f.Type+"."))
}

// Log visits the events that match, in order. With follow it goes on to new
// ones until ctx ends.
func Log(ctx context.Context, log *stream.Log, f Filter, follow bool, visit func(events.Event) error) error {
	each := func(frame *events.Frame, _ events.Head) error {
		for _, e := range frame.Events {
			if f.matches(e) {
				if err := visit(e); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if follow {
		return log.Follow(ctx, events.Head{}, each)
	}
	end, err := log.End(ctx)
	if err == nil {
		_, err = log.Replay(ctx, events.Head{}, end, each)
	}
	return err
}
