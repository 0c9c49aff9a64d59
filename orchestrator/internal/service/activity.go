package service

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/index"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

const (
	activeMinutes = 60
	// recalled is the most jobs that are read to learn of the time before this
	// process began. With more, none of it is told: any of them may have ended in it.
	recalled = 1000
)

// activity counts, by the minute, the jobs that join and leave the queue.
type activity struct {
	began time.Time

	mu      sync.Mutex
	minutes [activeMinutes]tally // a ring
}

type tally struct {
	minute                int64 // since the Unix epoch
	joined, ended, failed int
}

func (s *Service) serveActivity() {
	a := &activity{began: time.Now()}
	s.Projection.Observe(a)
	recall := sync.OnceValue(func() time.Time { return a.recall(s.Projection) })
	serve(s, api.ShowActivity, func(context.Context, Call, api.None) (api.Activity, error) {
		known := recall()
		return projection.Read(s.Projection, func(state *core.State) (api.Activity, error) {
			return a.report(maps.Clone(state.Totals), known), nil
		})
	})
}

// at returns the tally of a time. That of a time too long ago is kept nowhere.
func (a *activity) at(t time.Time) *tally {
	minute := t.Unix() / 60
	slot := &a.minutes[minute%activeMinutes]
	if slot.minute > minute {
		return &tally{}
	} else if slot.minute < minute {
		*slot = tally{minute: minute}
	}
	return slot
}

func (t *tally) end(status api.Status) {
	if t.ended++; status == api.Failed {
		t.failed++
	}
}

// Noticed implements projection.Observer.
func (*activity) Noticed(uint64, *api.Record) {}

// Committed implements projection.Observer.
func (a *activity) Committed(f *events.Frame) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, e := range f.Events {
		if e.Time.Before(a.began) {
			continue
		}
		switch e.Data.(type) {
		case *api.JobCreated, *api.JobRetried:
			a.at(e.Time).joined++
		case *api.JobSucceeded, *api.JobFailed, *api.JobStopped:
			a.at(e.Time).end(projection.Noticed(e))
		}
	}
}

// recall counts what came before this process, if it can count all of it. It
// returns the time from which all is known, which is then zero.
func (a *activity) recall(p *projection.Projection) (known time.Time) {
	var jobs []*api.Record
	x, err := p.Index()
	if err == nil {
		err = x.Walk(index.All, firstID(a.began), func(job *api.Record) bool {
			jobs = append(jobs, job)
			return len(jobs) <= recalled
		})
	}
	if err != nil || len(jobs) > recalled {
		return a.began
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, job := range jobs {
		if job.CreatedAt.Before(a.began) {
			a.at(job.CreatedAt).joined++
		}
		if job.Status.Finished() && job.FinishedAt.Before(a.began) {
			a.at(job.FinishedAt).end(job.Status)
		}
	}
	return time.Time{}
}

// firstID is the least UUIDv7 of the millisecond after t.
func firstID(t time.Time) string {
	ms := t.UnixMilli() + 1
	return fmt.Sprintf("%08x-%04x-7000-8000-000000000000", ms>>16, ms&0xffff)
}

// report works back from how many jobs are unfinished now.
func (a *activity) report(totals map[api.Status]int, known time.Time) api.Activity {
	a.mu.Lock()
	defer a.mu.Unlock()
	unfinished := 0
	for status, n := range totals {
		if !status.Finished() {
			unfinished += n
		}
	}
	var minutes []api.Minute
	for start := time.Now().Truncate(time.Minute); len(minutes) < activeMinutes; start = start.Add(-time.Minute) {
		t := a.at(start)
		minutes = append(minutes, api.Minute{Start: start.UTC(), Ended: t.ended, Failed: t.failed, Unfinished: unfinished})
		if !start.After(known) {
			minutes[len(minutes)-1].Start = known.UTC()
			break
		}
		unfinished = max(0, unfinished-t.joined+t.ended)
	}
	slices.Reverse(minutes)
	return api.Activity{Totals: totals, Minutes: minutes}
}
