package audit

import (
	"bytes"
	"context"
	"slices"
	"sort"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// Recent returns, newest first, up to limit events that match and whose numbers
// are below before. It reads the log from its end, and checks no Merkle root,
// unless the filter names an agent or a skill: only a replay knows those.
func Recent(ctx context.Context, client *orchestrator.Client, f Filter, before uint64, limit int, progress Progress) (found []events.Event, err error) {
	if f.Job+f.Agent+f.Skill == "" {
		return readBack(ctx, client, f, before, limit, progress)
	}
	keep := func(e events.Event) error {
		if e.Seq >= before {
			return errEnough
		}
		found = append(found[max(0, len(found)-limit+1):], e)
		return nil
	}
	if f.Job != "" {
		err = JobLog(ctx, client, f, false, keep)
	} else {
		err = Log(ctx, client.Log(), f, false, keep)
	}
	slices.Reverse(found)
	return found, err
}

func readBack(ctx context.Context, client *orchestrator.Client, f Filter, before uint64, limit int, progress Progress) (found []events.Event, err error) {
	log := client.Log()
	s, err := newSieve(log, f, nil)
	if err != nil {
		return nil, err
	}
	head, err := orchestrator.Call(ctx, client, api.ShowHead, api.None{})
	if err != nil {
		return nil, err
	}
	// The frames of a small family link to each other past those of the jobs.
	family, number := f.family(log.Schema()), head.Frame
	linked := family != "" && family != api.JobFamily
	if linked {
		number = head.Latest[family]
	} else if before <= head.Events {
		number, err = lastFrameBefore(ctx, log, head, before)
	}
	for err == nil && number > 0 {
		progress("reading", head.Frame-number, head.Frame)
		err = log.Pick(ctx, []uint64{number}, func(frame *events.Frame) error {
			if number--; linked {
				number = frame.Prev
			}
			lines := slices.Collect(bytes.Lines(frame.Body))
			for i, line := range slices.Backward(lines) {
				if seq := frame.First + uint64(i); seq >= before || !bytes.Contains(line, []byte(f.Type)) {
					continue
				}
				e, err := log.Schema().Decode(bytes.TrimSuffix(line, []byte("\n")))
				if err != nil {
					return events.Damage(frame.Number, frame.First+uint64(i), "an event is unreadable: %v", err)
				}
				if passes, _ := s.passes(e); passes && (f.Until.IsZero() || !e.Time.After(f.Until)) { // only a replay can fail
					found = append(found, e)
				}
				if len(found) == limit || e.Time.Before(f.Since) {
					return errEnough
				}
			}
			return nil
		})
	}
	return found, unlessEnough(err)
}

// family returns the one family of all the types that f selects, or "".
func (f Filter) family(schema *events.Schema) (family events.Family) {
	for _, name := range schema.Types() {
		if !f.hasType(name) {
			continue
		} else if family != "" && family != schema.Family(name) {
			return ""
		}
		family = schema.Family(name)
	}
	return family
}

// lastFrameBefore returns the last frame that begins before an event.
func lastFrameBefore(ctx context.Context, log *stream.Log, head events.Head, seq uint64) (_ uint64, err error) {
	number := sort.Search(int(head.Frame), func(i int) (past bool) {
		if err == nil {
			err = log.Pick(ctx, []uint64{uint64(i) + 1}, func(f *events.Frame) error {
				past = f.First >= seq
				return nil
			})
		}
		return past
	})
	return uint64(number), err
}
