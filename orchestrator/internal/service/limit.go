package service

import (
	"cmp"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Limits on each agent and each auditor, over all fronts together. The other
// roles are trusted with far more than the server's time, and have none.
const (
	defaultRate = 50_000 // requests in a second
	maxOpen     = 10_000 // requests under way, those that wait included
)

type allowance struct {
	rate *rate.Limiter
	open atomic.Int64
}

// Admit counts one request against its caller's limits, until done is called.
func (s *Service) Admit(caller api.Caller) (done func(), err error) {
	if caller.Role != api.Agent && caller.Role != api.Auditor {
		return func() {}, nil
	}
	perSecond := cmp.Or(s.MaxRate, defaultRate)
	known, ok := s.allowances.Load(caller)
	if !ok {
		known, _ = s.allowances.LoadOrStore(caller, &allowance{rate: rate.NewLimiter(rate.Limit(perSecond), perSecond)})
	}
	a := known.(*allowance)
	if !a.rate.Allow() {
		return nil, problem.New(problem.Limit, "%s has sent more than %d requests in a second", caller.Actor(), perSecond).
			WithHint("try again in a second, or send jobs in batches")
	}
	if a.open.Add(1) > maxOpen {
		a.open.Add(-1)
		return nil, problem.New(problem.Limit, "%s has %d requests under way", caller.Actor(), maxOpen).WithHint("wait on the inbox, not on each job")
	}
	return func() { a.open.Add(-1) }, nil
}
