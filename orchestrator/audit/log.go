package audit

import (
	"context"
	"math"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// Filter selects the events that match all of its fields that are set.
type Filter struct {
	Job string // a whole id
	// Agent selects the events of its jobs, and those that name it.
	Agent string
	// Skill, a skill's or a plugin's name, selects the events that name it, and
	// those of a job from when its plan or its events first do.
	Skill        string
	Actor        string
	Type         string    // a type, or the part of some before the dot
	Since, Until time.Time // inclusive
	After        uint64    // the number of an event
}

func (f Filter) hasType(name string) bool {
	return f.Type == "" || name == f.Type || strings.HasPrefix(name, f.Type+".")
}

// begun and ended place an event before, in or after f's span. Once true, each stays
// so, since the log's time never runs backwards.
func (f Filter) begun(e events.Event) bool { return e.Seq > f.After && !e.Time.Before(f.Since) }
func (f Filter) ended(e events.Event) bool { return !f.Until.IsZero() && e.Time.After(f.Until) }

// smallFamily returns the one family of all the types that f selects, unless that
// is the jobs', and otherwise "". Its frames link to each other past the rest.
func (f Filter) smallFamily(schema *events.Schema) (family events.Family) {
	for _, name := range schema.Types() {
		if !f.hasType(name) {
			continue
		} else if schema.Family(name) == api.JobFamily || family != "" && family != schema.Family(name) {
			return ""
		}
		family = schema.Family(name)
	}
	return family
}

// Log visits the events that match, in order. With follow it goes on to new ones
// until ctx ends.
//
// It checks the Merkle roots if it reads the log from its start. It does not where
// Type selects no job's events, or where Since or After, with no Agent or Skill,
// let it begin later: then it checks the marks and links of the frames that it reads.
func Log(ctx context.Context, log *stream.Log, f Filter, follow bool, visit func(events.Event) error) error {
	s, err := newSieve(log.Schema(), f, visit)
	if err != nil {
		return err
	}
	return unlessEnough(s.read(ctx, log, follow))
}

func (s *sieve) read(ctx context.Context, log *stream.Log, follow bool) error {
	// A follower with an end needs any family's next event to show that it has come.
	if family := s.smallFamily(s.schema); family != "" && follow && s.Until.IsZero() {
		return log.FollowFamily(ctx, family, s.sift)
	} else if family != "" && !follow {
		last, err := log.FamilyEnd(ctx, family)
		if err != nil {
			return err
		}
		return log.ReplayFamily(ctx, family, last, s.sift)
	}
	last, err := log.End(ctx)
	if err != nil {
		return err
	}
	end := last
	if follow {
		end = math.MaxUint64
	}
	if s.Agent+s.Skill != "" {
		if s.replay, err = newReplay(log, nil); err != nil {
			return err
		}
		defer s.replay.close()
		_, err = log.Replay(ctx, events.Head{}, end, headless(s.sift))
		return err
	}
	if s.After != 0 || !s.Since.IsZero() {
		if start, err := lastFrameBefore(ctx, log, last, s.begun); err != nil {
			return err
		} else if start > 0 {
			return log.Skim(ctx, start-1, end, s.skim)
		}
	}
	return log.Scan(ctx, events.Head{}, end, headless(s.skim))
}

func headless(visit func(*events.Frame) error) stream.Visit {
	return func(f *events.Frame, _ events.Head) error { return visit(f) }
}

// JobLog is Log for a filter that names a job, here also by a unique suffix of its
// id. The job's past comes from the server's index.
func JobLog(ctx context.Context, client *orchestrator.Client, f Filter, follow bool, visit func(events.Event) error) error {
	s, err := newSieve(client.Log().Schema(), f, visit)
	if err != nil {
		return err
	}
	h, err := readHistory(ctx, client, f.Job)
	if err != nil {
		return err
	}
	s.Job, s.only = h.job.ID, h.job
	if err = s.sift(&events.Frame{Events: h.events}); err == nil && follow {
		err = client.Log().Follow(ctx, h.head, headless(s.sift))
	}
	return unlessEnough(err)
}
