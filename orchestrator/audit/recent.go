package audit

import (
	"bytes"
	"context"
	"slices"

	"github.com/kraal/kraal/events"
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
	s, err := newSieve(log.Schema(), f, nil)
	if err != nil {
		return nil, err
	}
	head, err := orchestrator.Call(ctx, client, api.ShowHead, api.None{})
	if err != nil {
		return nil, err
	}
	family, number := f.smallFamily(log.Schema()), head.Frame
	if family != "" {
		number = head.Latest[family]
	} else if before <= head.Events {
		number, err = lastFrameBefore(ctx, log, head.Frame, func(e events.Event) bool { return e.Seq >= before })
	}
	for err == nil && number > 0 {
		progress.Report("reading", head.Frame-number, head.Frame)
		err = log.Pick(ctx, []uint64{number}, func(frame *events.Frame) error {
			if number--; family != "" {
				number = frame.Prev
			}
			lines := slices.Collect(bytes.Lines(frame.Body))
			for i, line := range slices.Backward(lines) {
				seq := frame.First + uint64(i)
				if seq >= before || i > 0 && !s.mayPass(line) { // the first tells the time
					continue
				}
				e, err := decodeLine(log.Schema(), frame, seq, line)
				if err != nil {
					return err
				}
				if passes, _ := s.passes(e); passes && !f.ended(e) { // only a replay can fail
					found = append(found, e)
				}
				if len(found) == limit || !f.begun(e) {
					return errEnough
				}
			}
			return nil
		})
	}
	return found, unlessEnough(err)
}
