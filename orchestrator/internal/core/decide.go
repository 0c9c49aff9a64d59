package core

import (
	"cmp"
	"math"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// never is the zero time. As a timer's, it means at once.
var never time.Time

// Rules are the operator's settings that bear on decisions.
type Rules struct {
	// MaxRunning limits each agent's running jobs, unless MaxRunningFor names
	// the agent. Zero means no limit.
	MaxRunning    int
	MaxRunningFor map[string]int
	// MaxUnfinished is where new jobs are refused. The default is two million.
	MaxUnfinished int
}

func (r Rules) runningLimit(agent string) int {
	return cmp.Or(r.MaxRunningFor[agent], r.MaxRunning, math.MaxInt)
}

// Command is a request for one decision, and who made it.
type Command struct {
	Actor, Reason string
	// Request, if set, is the same on each resend, and makes a resend change nothing.
	Request string
	Do      Action
}

// Action is what a command asks for.
type Action interface{ decide(d *decider) error }

// Decision is what came of a command.
type Decision struct {
	Events []events.Event // numbered, all of one family; none if nothing changes
	Job    string         // the job that it concerned, if any
	Resent bool           // its events are in the log already
}

// Decide returns the events that a command causes at the given time, or the
// reason to refuse it. It does not change the state.
func (s *State) Decide(rules Rules, cmd Command, now time.Time) (Decision, error) {
	if s.requests[cmd.Request] {
		return Decision{Resent: true}, nil
	}
	d := s.deciders.Get().(*decider)
	defer s.deciders.Put(d)
	*d = decider{State: s, rules: rules, cmd: cmd, now: now.UTC().Truncate(time.Microsecond)}
	if err := cmd.Do.decide(d); err != nil {
		return Decision{}, err
	}
	return d.Decision, nil
}

// decider gathers one decision.
type decider struct {
	*State
	Decision
	rules Rules
	cmd   Command
	now   time.Time

	// job is the decision's job, as the events so far leave it.
	job api.Record
}

// about makes job the subject of the decision.
func (d *decider) about(job *api.Record) { d.job, d.Decision.Job = *job, job.ID }

// find makes the job with this id the subject of the decision.
func (d *decider) find(id string) error {
	job, err := d.existing(id)
	if err == nil {
		d.about(job)
	}
	return err
}

func (d *decider) existing(id string) (*api.Record, error) {
	job, err := d.State.Job(id)
	if err == nil && job == nil {
		err = NoSuchJob(id)
	}
	return job, err
}

// NoSuchJob is the problem with an id that names no job.
func NoSuchJob(id string) error {
	return problem.New(problem.NotFound, "there is no job %.64q", id).WithHint("see `kraal job list`")
}

func (d *decider) emit(data events.Payload) {
	e := events.Event{
		Seq: d.Seq + uint64(len(d.Events)) + 1, Time: d.now, Type: data.EventType(),
		Actor: d.cmd.Actor, Reason: d.cmd.Reason, Request: d.cmd.Request, Job: d.job.ID, Data: data,
	}
	if e.Time.Before(d.Time) {
		e.Time = d.Time // the log's time never runs backwards, though deadlines follow the clock
	}
	if e.Job != "" {
		advance(&d.job, e)
		d.job.Count++
		e.Count = d.job.Count
	}
	d.Events = append(d.Events, e)
}

// ChangeLibrary installs, enables, annotates or otherwise changes the library.
type ChangeLibrary struct{ library.Command }

func (c ChangeLibrary) decide(d *decider) error {
	payloads, err := c.Decide(d.Library, d.now)
	for _, data := range payloads {
		d.emit(data)
	}
	return err
}
