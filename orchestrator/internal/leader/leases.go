package leader

import (
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

// leases holds when each running job was last vouched for. They live only in
// the leader's memory: a new leader grants every running job a fresh one.
type leases struct {
	renewed map[string]time.Time
	oldest  time.Time // no lease was renewed earlier
}

func (l *leases) has(job string) bool { return !l.renewed[job].IsZero() }
func (l *leases) drop(job string)     { delete(l.renewed, job) }

func (l *leases) renew(job string, now time.Time) {
	if len(l.renewed) == 0 {
		l.renewed, l.oldest = map[string]time.Time{}, now
	}
	l.renewed[job] = now
}

// next returns when a lease may next run out.
func (l *leases) next() (time.Time, bool) { return l.oldest.Add(api.Lease), len(l.renewed) > 0 }

func (l *leases) renewAll(now time.Time) {
	for job := range l.renewed {
		l.renewed[job] = now
	}
}

// expired returns the jobs whose leases have run out.
func (l *leases) expired(now time.Time) (jobs []string) {
	if at, held := l.next(); !held || at.After(now) {
		return nil
	}
	l.oldest = now
	for job, renewed := range l.renewed {
		if now.Sub(renewed) >= api.Lease {
			jobs = append(jobs, job)
		} else if renewed.Before(l.oldest) {
			l.oldest = renewed
		}
	}
	return jobs
}
