package core

import (
	"encoding/json"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Stop ends a job in any state, without waiting for its worker. A job that has
// ended keeps its outcome.
type Stop struct{ Job string }

func (c Stop) decide(d *decider) error {
	err := d.find(c.Job)
	if err == nil && !d.job.Status.Finished() {
		err = d.rejoin()
		d.emit(&api.JobStopped{})
	}
	return err
}

// Retry queues a failed or stopped job again.
type Retry struct{ Job string }

func (c Retry) decide(d *decider) error {
	if err := d.find(c.Job); err != nil {
		return err
	}
	switch {
	case d.job.Status != api.Failed && d.job.Status != api.Stopped:
		return d.wrongStatus("only a failed or stopped job can be retried; `kraal job respawn` continues any finished one")
	case unusable(&d.job) != nil:
		return unusable(&d.job)
	}
	d.job.Pins = nil
	if _, err := d.nextStep(); err != nil {
		return err
	}
	blockers, _, err := d.blockers(d.job.Agent, d.job.After[len(d.job.Handover):])
	if err != nil {
		return err
	}
	d.emit(&api.JobRetried{Blockers: blockers})
	return d.room()
}

// Erase gives up the files of a finished job, and those of its children, which
// hold copies of them. With FinishedBy, it is only this job's, if it finished by then.
type Erase struct {
	Job        string
	FinishedBy time.Time
}

func (c Erase) decide(d *decider) error {
	if err := d.find(c.Job); err != nil {
		return err
	}
	switch {
	case !d.job.Status.Finished():
		return d.wrongStatus("only a finished job can be erased; stop it first")
	case d.uncollected(&d.job):
		parent := api.ShortID(d.job.Charter.Parent)
		return problem.New(problem.Conflict, "job %s has yet to take in the work of its child %s", parent, api.ShortID(c.Job)).
			WithHint("let it go on, or stop it; see `kraal job show %s`", parent)
	case d.dependants[c.Job] != nil:
		return problem.New(problem.Conflict, "a job that has not started yet needs the artifacts of job %s", api.ShortID(c.Job)).
			WithHint("let it start, or stop it; `kraal job list --status waiting` shows it")
	case !d.job.Erased && (c.FinishedBy.IsZero() || !d.job.FinishedAt.After(c.FinishedBy)):
		d.emit(&api.JobErased{})
	}
	if !c.FinishedBy.IsZero() {
		return nil
	}
	parent := d.job
	for _, id := range parent.Offspring {
		if err := (Erase{Job: id}).decide(d); err != nil {
			return err
		}
	}
	d.about(&parent)
	return nil
}

// maxMessages bounds a job's record.
const maxMessages = 1000

// Send gives a job a message, which answers its next question.
type Send struct {
	Job     string
	Version int
	Text    events.Spill[string]
}

func (c Send) decide(d *decider) error {
	if err := d.findAsShown(c.Job, c.Version); err != nil {
		return err
	}
	switch {
	case d.job.Status.Finished():
		return d.wrongStatus("`kraal job respawn` continues a finished job with a new message")
	case len(d.job.Messages) >= maxMessages:
		return problem.New(problem.TooLarge, "the job has had %d messages, which is the limit", maxMessages).
			WithHint("stop it, and go on with `kraal job respawn`")
	}
	d.emit(&api.JobMessaged{Text: c.Text})
	return nil
}

// Review gives the verdict on the call that a job waits on. Args, if set,
// replace those that the job asked for.
type Review struct {
	Job     string
	Version int
	Approve bool
	Args    *events.Spill[json.RawMessage]
	Text    events.Spill[string]
}

func (c Review) decide(d *decider) error {
	if err := d.findAsShown(c.Job, c.Version); err != nil {
		return err
	}
	call := d.job.Question
	if call == nil || call.Tool == "" {
		return d.wrongStatus("it has no call to approve or reject; `kraal job send` answers a question")
	}
	verdict := &api.Verdict{Approved: c.Approve, Tool: call.Tool, Args: call.Args, Text: c.Text}
	if c.Args != nil {
		verdict.Args = *c.Args
	}
	d.emit(verdict)
	return nil
}

// findAsShown is find for a response that is meant for one version of a job, unless
// that is 0. A late one would pass for the response to whatever the job asks next.
func (d *decider) findAsShown(id string, version int) error {
	if err := d.find(id); err != nil || version == 0 || version == d.job.Count {
		return err
	}
	return problem.New(problem.Conflict, "job %s has moved on since it was shown", api.ShortID(id)).WithHint("look again at what it waits for")
}

func (d *decider) wrongStatus(hint string) error {
	return problem.New(problem.Conflict, "job %s %s", api.ShortID(d.job.ID), d.job.Status.Phrase()).WithHint("%s", hint)
}
