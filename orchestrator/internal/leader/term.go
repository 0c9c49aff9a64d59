package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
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
	made   []*api.Record // by each event that the framer holds
	now    time.Time
	broken error // the state can no longer be trusted

	leases  leases
	polls   []*poll // oldest first
	workers map[string]seen

	owed // by the round that is being decided
}

// owed is what a round has to do once it is committed.
type owed struct {
	taken    int // calls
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
	t := &term{Leader: l, framer: events.NewFramer(l.Schema, head, uuid.NewString()), workers: map[string]seen{}}
	if t.state, err = core.NewState(snapshot, l.Projection); err != nil {
		return nil, err
	}
	frames, err := t.cut()
	if err == nil {
		err = t.commit(ctx, frames)
	}
	if err != nil {
		return nil, err
	}
	t.now = t.Clock()
	for _, job := range snapshot.Jobs {
		t.changed(job) // a running job gets a fresh lease
	}
	return t, nil
}

func (t *term) run(ctx context.Context) (err error) {
	defer func() {
		t.endPolls(func(*poll) bool { return true })
		t.settle(t.owed, err)
	}()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for err == nil {
		if t.taken+len(t.replies)+len(t.made) == 0 {
			alarm.Reset(t.nextAlarm().Sub(t.Clock()))
			select {
			case <-ctx.Done():
				return context.Cause(ctx)
			case <-alarm.C:
			case c := <-t.calls:
				t.take(c)
			}
		}
		err = t.round(ctx)
	}
	return err
}

const (
	// largeRound is how many events are worth sending off before the claims that
	// they allow are decided. Fewer wait for those, to save an fsync.
	largeRound = 500
	// quietRound is about one job's events. With no more than that the leader has
	// nothing else to do, and saves handing them to another goroutine.
	quietRound = 4
)

// round decides what is waiting, commits it, and replies. While its frames are
// in flight it decides the calls that begin the next round.
func (t *term) round(ctx context.Context) error {
	for range len(t.calls) {
		t.take(<-t.calls)
	}
	t.now = t.Clock()
	began := t.now
	t.expireLeases()
	t.wake()
	large := len(t.made) >= largeRound
	if !large {
		t.servePolls()
	}

	quiet := len(t.made) <= quietRound
	frames, err := t.cut()
	due := t.owed
	t.owed = owed{}
	committed := make(chan error, 1)
	commit := func(err error) {
		if err == nil {
			err = t.commit(ctx, frames)
		}
		t.settle(due, err)
		committed <- err
	}
	if quiet {
		commit(err)
	} else {
		go commit(err)
	}
	if large {
		t.servePolls()
	}
	for calls := t.calls; ; {
		select {
		case c := <-calls:
			if t.take(c); t.taken >= maxRound {
				calls = nil
			}
		case err := <-committed:
			if now := t.Clock(); now.Sub(began) > api.Lease/3 {
				t.leases.renewAll(now) // the log stalled, and no renewal could get through
			}
			for _, job := range due.finished {
				t.state.Forget(job)
			}
			return err
		}
	}
}

// settle tells a round's callers and workers what became of it.
func (l *Leader) settle(due owed, err error) {
	for _, c := range due.replies {
		c.done <- err
	}
	for i := 0; i < len(due.revoked) && err == nil; i++ {
		l.Revoked(due.revoked[i].Claim.Worker, claimOf(due.revoked[i]))
	}
}

func (t *term) take(c *call) {
	t.now = t.Clock()
	t.wake() // first, so that no command sees a job that a timer has overtaken
	if t.taken++; c.run(t, c) {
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
		t.made = append(t.made, t.state.Remembered(e.Job))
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

type framed struct {
	frame *events.Frame
	head  events.Head
	made  []*api.Record // by each of its events
}

// cut returns the frames of all that has been decided since the last cut.
func (t *term) cut() (frames []framed, err error) {
	for t.broken == nil {
		var f framed
		if f.frame, f.head, t.broken = t.framer.Next(); f.frame == nil {
			break
		}
		f.made, t.made = t.made[:len(f.frame.Events)], t.made[len(f.frame.Events):]
		frames = append(frames, f)
	}
	return frames, t.broken
}

func (l *Leader) commit(ctx context.Context, frames []framed) error {
	for _, f := range frames {
		if err := l.Log.Append(ctx, f.frame); errors.Is(err, stream.ErrDeposed) {
			return fmt.Errorf("%w: %w", ErrStandby, err)
		} else if err != nil {
			return cmp.Or(context.Cause(ctx), err)
		}
		if err := l.Projection.Adopt(f.frame, f.head, f.made); err != nil {
			return err
		}
	}
	return nil
}

func claimOf(job *api.Record) api.ClaimID { return api.ClaimID{Job: job.ID, Claim: job.Claim.Number} }
