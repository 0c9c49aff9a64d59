package faulttest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

const (
	maxStories = 400 // under way at once
	maxWaits   = 100 // of those, that wait for their job
)

// story is a task, and all that clients asked and were told about its job.
type story struct {
	task
	job   string // as acknowledged
	mu    sync.Mutex
	calls []porcupine.Operation // of a question and an answer
}

// load is the clients' work.
type load struct {
	*fleet
	seed  uint64
	began time.Time
	waits *semaphore.Weighted
}

// runLoad begins stories at a steady rate, making up for the time that faults
// cost, until there are enough. It returns them once all jobs have ended.
func (f *fleet) runLoad(seed uint64, perSecond int, enough func(stories int) bool) (stories []*story) {
	l := &load{f, seed, time.Now(), semaphore.NewWeighted(maxWaits)}
	pace := rate.NewLimiter(rate.Limit(perSecond), 30*perSecond)
	pace.AllowN(l.began, pace.Burst())
	var telling errgroup.Group
	telling.SetLimit(maxStories)
	for n := 0; !enough(n) && pace.Wait(f.ctx) == nil; n++ {
		s := new(story)
		stories = append(stories, s)
		telling.Go(func() error { l.tell(s, n); return nil })
	}
	f.note("the load ends")
	stuck := time.AfterFunc(2*patience, func() { f.fail("clients still wait, long after the last fault") })
	_ = telling.Wait()
	stuck.Stop()
	f.await("all jobs to end", f.idle)
	return stories
}

func (f *fleet) idle(ctx context.Context) error {
	for _, status := range []api.Status{api.Running, api.Queued, api.Running} {
		left, err := orchestrator.Call(ctx, f.admin, api.ListJobs, api.ListRequest{Filter: api.Filter{Status: status}, Brief: true, Limit: 1})
		if err != nil || len(left) > 0 {
			return errors.Join(err, fmt.Errorf("still %s: %+v", status, left))
		}
	}
	return nil
}

// tell submits a task. Other clients may race it with the same key, look for it
// meanwhile, stop it and wait for it.
func (l *load) tell(s *story, n int) {
	rng := rand.New(rand.NewPCG(l.seed, uint64(n)))
	var request api.Request
	s.task, request = drawTask(n, rng)
	chance := func(percent int) bool { return rng.IntN(100) < percent }
	anyone := func() *caller { return l.callers[rng.IntN(len(l.callers))] }
	var others sync.WaitGroup
	defer others.Wait()
	meanwhile := func(q question, after time.Duration) {
		c := anyone()
		others.Go(func() {
			sleep(l.ctx, after)
			l.ask(s, c, q, nil)
		})
	}

	if chance(10) {
		request.Key = fmt.Sprint("key-", n)
		rival, c := request, anyone()
		others.Go(func() { l.submit(s, c, api.NewID(), rival) })
	}
	id := api.NewID()
	if chance(5) {
		meanwhile(question{show, id}, 0)
	}
	id = l.submit(s, anyone(), id, request)
	s.job = id
	if chance(15) {
		meanwhile(question{show, id}, 0)
	}
	stop, watch := chance(4), chance(10)
	if stop {
		meanwhile(question{halt, id}, time.Duration(rng.Int64N(int64(3*s.Pause)+1)))
	}
	if (stop || watch) && l.waits.TryAcquire(1) {
		l.ask(s, anyone(), question{wait, id}, nil)
		l.waits.Release(1)
		l.ask(s, anyone(), question{show, id}, nil)
	}
}

// submit returns the id of the job that was acknowledged.
func (l *load) submit(s *story, c *caller, id string, request api.Request) string {
	request.ID = id
	for l.ctx.Err() == nil {
		if a := l.ask(s, c, question{submit, id}, &request); !a.unknown {
			return a.id
		}
		sleep(l.ctx, 200*time.Millisecond)
	}
	return id
}

// ask makes one call, and records it.
func (l *load) ask(s *story, c *caller, q question, request *api.Request) answer {
	var (
		job api.Job
		err error
	)
	call := porcupine.Operation{Input: q, Call: int64(time.Since(l.began))}
	switch q.verb {
	case submit:
		job, err = c.Submit(l.ctx, *request)
	case show:
		job, err = c.Job(l.ctx, q.id)
	case halt:
		job, err = c.Stop(l.ctx, q.id)
	case wait:
		job, err = c.Wait(l.ctx, q.id)
	}
	a := answer{id: job.ID, version: job.Version, status: job.Status}
	switch call.Return = int64(time.Since(l.began)); {
	case problem.Is(err, problem.Unavailable):
		l.note("%s %s: %v", q.verb, q.id, err)
		a.unknown, call.Return = true, math.MaxInt64 // it may yet take effect
	case err != nil && !problem.Is(err, problem.NotFound):
		l.fail("%s %s: %v", q.verb, q.id, err)
	}
	call.Output = a
	s.mu.Lock()
	defer s.mu.Unlock()
	s.calls = append(s.calls, call)
	return a
}
