// Package leader turns commands into committed events.
//
// One goroutine decides all the commands that have queued, appends their frames
// one at a time, and only then replies, to refusals too. What arrives meanwhile
// is decided too, and makes up the next round, so there is no batching timer.
// The leader decides on a state of its own, which runs ahead of the projection
// by at most two rounds.
package leader

import (
	"context"
	"errors"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

// Config is what a leader works with.
type Config struct {
	Log        *stream.Log
	Schema     *events.Schema
	Projection *projection.Projection
	Rules      core.Rules
	Clock      func() time.Time // the default is time.Now
	// Revoked is told of each claim that ended behind its worker's back. It
	// must not block.
	Revoked func(worker string, claim api.ClaimID)
}

// Leader accepts commands from any goroutine, and decides them while Run runs.
type Leader struct {
	Config
	calls chan *call
}

// maxRound bounds the calls, and the timers, that one round takes on.
const maxRound = 1024

// New returns a leader that has not taken over yet.
func New(config Config) *Leader {
	if config.Clock == nil {
		config.Clock = time.Now
	}
	return &Leader{config, make(chan *call, maxRound)}
}

// Run takes over the log and leads until ctx ends, another node takes over, or
// the log is damaged. It calls ready whenever it has taken over.
func (l *Leader) Run(ctx context.Context, ready func()) error {
	for {
		t, err := l.takeOver(ctx)
		if err == nil {
			ready()
			err = t.run(ctx)
		}
		if errors.Is(err, ErrStandby) || !problem.Is(err, problem.Full) && !problem.Is(err, problem.Unavailable) {
			return err
		}
		// What was decided but not appended is gone with the term.
		pause, cancel := context.WithTimeout(ctx, time.Second)
		_ = l.Refuse(pause, err)
		if cancel(); ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// Refuse answers every call with why, until ctx ends.
func (l *Leader) Refuse(ctx context.Context, why error) error {
	for {
		select {
		case c := <-l.calls:
			c.done <- why
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// call is work for the leader's goroutine.
type call struct {
	// run reports whether the reply is due with this round; if not, the term
	// has kept the call for later.
	run  func(*term, *call) (due bool)
	done chan error
}

// submit returns once what run decided is committed. After an error, that may
// yet happen or not, and whatever run writes to must be left alone.
func (l *Leader) submit(ctx context.Context, run func(*term, *call) bool) error {
	c := &call{run, make(chan error, 1)}
	select {
	case l.calls <- c:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	select {
	case err := <-c.done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// ask returns what decide returned, once that is committed.
func ask[T any](ctx context.Context, l *Leader, decide func(*term) T) (T, error) {
	var answer, none T
	if err := l.submit(ctx, func(t *term, _ *call) bool { answer = decide(t); return true }); err != nil {
		return none, err
	}
	return answer, nil
}

// Outcome is what came of one command.
type Outcome struct {
	Job     *api.Record // as the command left it, if it concerned a job
	Changed bool
	Err     error
}

// Do decides commands in order, each on its own, and returns once all are committed.
func (l *Leader) Do(ctx context.Context, commands ...core.Command) ([]Outcome, error) {
	return ask(ctx, l, func(t *term) []Outcome {
		outcomes := make([]Outcome, len(commands))
		for i, cmd := range commands {
			outcomes[i] = t.do(cmd)
		}
		return outcomes
	})
}

// Why returns the rule that keeps a job from running, or "".
func (l *Leader) Why(ctx context.Context, job *api.Record) (string, error) {
	return ask(ctx, l, func(t *term) string { return t.state.Why(job, t.Rules) })
}

// Busy reports whether anything is to happen without a client, given a worker for these kinds.
func (l *Leader) Busy(ctx context.Context, kinds []string, platform string) (bool, error) {
	return ask(ctx, l, func(t *term) bool {
		_, timed := t.state.NextTimer()
		return timed || t.state.Totals[api.Running] > 0 || t.state.Offers(kinds, platform)
	})
}
