package leader

import (
	"cmp"
	"context"
	"time"

	"github.com/google/uuid"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// Actor is how events name the leader's own decisions.
const Actor = "kraal"

// term is one unbroken spell of leading. Only the leader's goroutine touches it.
type term struct {
	*Leader
	state  *core.State
	framer *events.Framer
	now    time.Time
	broken error // the state can no longer be trusted

	leases  leases
	polls   []*poll // oldest first
	workers map[string]api.WorkerInfo

	// What this round owes once it is committed.
	replies  []*call
	finished []*api.Record
	revoked  []*api.Record
}

// takeOver wins the log by appending an empty frame to what the projection has seen.
func (l *Leader) takeOver(ctx context.Context) (*term, error) {
	if err := l.Projection.CatchUp(ctx); err != nil {
		return nil, err
	}
	snapshot, head, err := l.Projection.Snapshot()
	if err != nil {
		return nil, err
	}
	t := &term{Leader: l, framer: events.NewFramer(l.Schema, head, uuid.NewString()), workers: map[string]api.WorkerInfo{}}
	if t.state, err = core.NewState(snapshot, l.Projection); err != nil {
		return nil, err
	}
	if err := t.commit(ctx); err != nil {
		return nil, err
	}
	t.now = time.Now()
	for _, job := range snapshot.Jobs {
		t.changed(job) // a running job gets a fresh lease
	}
	return t, nil
}

func (t *term) run(ctx context.Context) (err error) {
	defer func() {
		for _, p := range t.polls {
			p.call.done <- err
		}
	}()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for err == nil {
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-alarm.C:
			err = t.round(ctx, nil)
		case c := <-t.calls:
			err = t.round(ctx, c)
		}
		alarm.Reset(time.Until(t.nextAlarm()))
	}
	return err
}

// round decides what is waiting, commits it, and replies.
func (t *term) round(ctx context.Context, first *call) error {
	t.now = time.Now()
	t.wake() // first too, so that no command sees a job that a timer has overtaken
	if first != nil {
		t.take(first)
	}
	for range len(t.calls) {
		t.take(<-t.calls)
	}
	t.expireLeases()
	t.wake()
	t.servePolls()

	err := t.broken
	if err == nil {
		err = t.commit(ctx)
	}
	if now := time.Now(); now.Sub(t.now) > api.Lease/3 {
		t.leases.renewAll(now) // the log stalled, and no renewal could get through
	}
	for _, c := range t.replies {
		c.done <- err
	}
	if err == nil {
		for _, job := range t.revoked {
			t.Revoked(job.Claim.Worker, claimOf(job))
		}
		for _, job := range t.finished {
			t.state.Forget(job)
		}
	}
	t.replies, t.revoked, t.finished = nil, nil, nil
	return err
}

func (t *term) take(c *call) {
	if c.run(t, c) {
		t.replies = append(t.replies, c)
	}
}

// do decides one command, and lets later ones see its events.
func (t *term) do(cmd core.Command) Outcome {
	decision, err := t.state.Decide(t.Rules, cmd, t.now)
	if err == nil {
		err = t.framer.Add(decision.Events)
	}
	if err != nil {
		return Outcome{Err: err}
	}
	for _, e := range decision.Events {
		t.broken = cmp.Or(t.broken, t.state.Apply(e, t.changed))
	}
	outcome := Outcome{Changed: decision.Resent || len(decision.Events) > 0}
	if decision.Job != "" {
		outcome.Job, outcome.Err = t.state.Job(decision.Job)
	}
	return outcome
}

// changed follows each new record.
func (t *term) changed(job *api.Record) {
	switch leased := t.leases.has(job.ID); {
	case job.Status == api.Running && !leased:
		t.leases.renew(job.ID, t.now)
	case job.Status != api.Running && leased:
		t.leases.drop(job.ID)
		if job.Claim.Revoked {
			t.revoked = append(t.revoked, job)
		}
	}
	if job.Status.Finished() {
		t.finished = append(t.finished, job)
	}
}

// wake decides the timers that are due.
func (t *term) wake() {
	for range maxRound {
		if at, set := t.state.NextTimer(); !set || at.After(t.now.Truncate(time.Microsecond)) || t.broken != nil {
			return
		}
		outcome := t.do(core.Command{Actor: Actor, Do: core.Wake{NewID: api.NewID()}})
		if problem.Is(outcome.Err, problem.TooLarge) {
			outcome = t.do(core.Command{Actor: Actor, Do: core.Wake{NewID: api.NewID(), Refused: outcome.Err}})
		}
		t.broken = cmp.Or(t.broken, outcome.Err)
	}
}

func (t *term) nextAlarm() time.Time {
	next := t.now.Add(time.Hour)
	sooner := func(at time.Time, set bool) {
		if set && at.Before(next) {
			next = at
		}
	}
	sooner(t.state.NextTimer())
	sooner(t.leases.next())
	if len(t.polls) > 0 {
		sooner(t.polls[0].deadline, true)
	}
	return next
}

func (t *term) commit(ctx context.Context) error {
	for {
		frame, head, err := t.framer.Next()
		if frame == nil || err != nil {
			return err
		}
		if err := t.Log.Append(ctx, frame); err != nil {
			return err
		}
		if err := t.Projection.Commit(frame, head); err != nil {
			return err
		}
	}
}

func claimOf(job *api.Record) api.ClaimID { return api.ClaimID{Job: job.ID, Claim: job.Claim.Number} }
