package leader

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// maxClaims bounds the jobs that one poll is given.
const maxClaims = 2048

// poll is a worker's wait for jobs. A worker has at most one.
type poll struct {
	api.Poll
	worker   api.Caller
	deadline time.Time
	call     *call
	jobs     []*api.Record
	refusal  error
}

// seen is a worker, and its latest poll.
type seen struct {
	api.WorkerInfo
	poll api.Poll
}

// Claim returns the jobs that a worker is to run, as soon as there is one, or
// none after api.PollWait. A resent poll gets what the first was given.
func (l *Leader) Claim(ctx context.Context, worker api.Caller, request api.Poll) ([]*api.Record, error) {
	p := &poll{Poll: request, worker: worker}
	err := l.submit(ctx, func(t *term, c *call) bool {
		if last := t.workers[worker.Name].poll; last.Series == p.Series && last.Number > p.Number {
			return true // jobs given to it would wait out their leases
		}
		t.workers[worker.Name] = seen{api.WorkerInfo{Name: worker.Name, Kinds: p.Kinds, Platform: p.Platform, SeenAt: t.now}, request}
		t.endPolls(p.displaces)
		if p.jobs = t.state.Granted(worker.Name, p.ID); len(p.jobs) > 0 {
			return true
		}
		p.call, p.deadline = c, t.now.Add(api.PollWait)
		t.polls = append(t.polls, p)
		return false
	})
	if err != nil {
		return nil, err
	}
	return p.jobs, p.refusal
}

// displaces reports whether p takes the place of an earlier poll. If that is
// another process's, it is refused, or the two would displace each other without pause.
func (p *poll) displaces(earlier *poll) bool {
	if earlier.worker == p.worker && earlier.Series != p.Series {
		earlier.refusal = problem.New(problem.Unavailable, "another running worker is also named %s", p.worker.Name).
			WithHint("give each its own --name")
	}
	return earlier.worker == p.worker
}

// endPolls answers the polls that done reports.
func (t *term) endPolls(done func(*poll) bool) {
	t.polls = slices.DeleteFunc(t.polls, func(p *poll) bool {
		if !done(p) {
			return false
		}
		t.replies = append(t.replies, p.call)
		return true
	})
}

func (t *term) servePolls() {
	t.endPolls(func(p *poll) bool {
		claim := core.Command{Actor: p.worker.Actor(), Do: core.Claim{Worker: p.worker.Name, Poll: p.Poll}}
		for len(p.jobs) < min(p.Max, maxClaims) && t.broken == nil {
			job := t.do(claim).Job
			if job == nil {
				break
			}
			if job.Status == api.Running {
				p.jobs = append(p.jobs, job)
			}
		}
		return len(p.jobs) > 0 || !p.deadline.After(t.now)
	})
}

// Renew extends the leases of a worker's claims, and returns those it has lost.
func (l *Leader) Renew(ctx context.Context, worker api.Caller, claims []api.ClaimID) ([]api.ClaimID, error) {
	return ask(ctx, l, func(t *term) []api.ClaimID {
		info := t.workers[worker.Name]
		info.Name, info.SeenAt = worker.Name, t.now
		defer func() { t.workers[worker.Name] = info }()
		return slices.DeleteFunc(claims, func(claim api.ClaimID) bool {
			outcome := t.do(core.Command{Actor: Actor, Do: core.Renew{ClaimID: claim}})
			held := outcome.Err == nil && !outcome.Changed
			if held {
				t.leases.renew(claim.Job, t.now)
				// A worker without a free slot does not poll, so a new leader knows it only by its jobs.
				if kind := t.state.Remembered(claim.Job).Kind; !slices.Contains(info.Kinds, kind) {
					info.Kinds = append(slices.Clip(info.Kinds), kind)
				}
			}
			return held
		})
	})
}

func (t *term) expireLeases() {
	for _, id := range t.leases.expired(t.now) {
		t.do(core.Command{Actor: Actor, Do: core.Release{ClaimID: claimOf(t.state.Remembered(id)), Lost: true}})
	}
}

// Release ends a worker's poll and queues its jobs again.
func (l *Leader) Release(ctx context.Context, worker api.Caller, crashed bool) error {
	return l.submit(ctx, func(t *term, _ *call) bool {
		t.endPolls(func(p *poll) bool { return p.worker == worker })
		delete(t.workers, worker.Name)
		for _, job := range t.state.Claims(worker.Name) {
			t.do(core.Command{Actor: worker.Actor(), Do: core.Release{ClaimID: claimOf(job), Lost: crashed}})
		}
		return true
	})
}

// Workers returns those that have polled or renewed within a lease, by name.
func (l *Leader) Workers(ctx context.Context) ([]api.WorkerInfo, error) {
	return ask(ctx, l, func(t *term) []api.WorkerInfo {
		maps.DeleteFunc(t.workers, func(_ string, w seen) bool { return t.now.Sub(w.SeenAt) > api.Lease })
		var workers []api.WorkerInfo
		for _, name := range slices.Sorted(maps.Keys(t.workers)) {
			workers = append(workers, t.workers[name].WorkerInfo)
		}
		return workers
	})
}
