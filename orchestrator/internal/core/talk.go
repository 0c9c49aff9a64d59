package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

const (
	// A job waits out about an hour of its model's outage, with pauses that
	// double up to some four minutes, and then fails.
	maxOutages     = 22
	outageDoubling = 8
	longestPause   = time.Hour // however long the service asks for
)

// Turn records a worker's news of a conversation, and decides whether it goes on.
type Turn struct {
	Worker string
	api.TurnReport
}

func (c Turn) decide(d *decider) error {
	if err := d.find(c.Job); err != nil {
		return err
	}
	switch claim := d.job.Claim; {
	case claim.Number != c.Claim || claim.Worker != c.Worker || claim.Revoked:
		return stale(c.ClaimID)
	case d.job.Talk == nil:
		return problem.New(problem.Invalid, "job %s has no model", c.Job)
	case d.job.Status != api.Running || c.Progress < d.job.Progress():
		return nil // a resend
	case c.Outage != nil:
		d.outage(c.Outage)
		return nil
	case c.Delegate != nil:
		return d.delegate(c.Delegate)
	}
	today := d.today(d.job.Agent)
	if c.Turn != nil {
		turn := *c.Turn
		turn.Usage.Time = api.Duration(max(0, d.now.Sub(d.job.Claim.Since)))
		turn.Skills, turn.Tools = d.admitted(c.Uses), d.admittedTools(c.Tools)
		today = today.Plus(turn.Usage)
		d.emit(&turn)
	}
	talk := d.job.Talk
	switch betweenCalls := c.Turn != nil && c.Turn.Kind == api.ResultEntry; {
	case c.Fail != nil:
		d.emit(&api.JobFailed{Error: c.Fail.Brief()})
	case c.Next, betweenCalls && (api.Budget{Time: talk.Budget.Time}).Reached(talk.Usage) != "":
		return d.haltAtLimit(today)
	}
	return nil
}

// admitted returns those of the named skills that the job may use now. The
// model learns of the others when its call is refused.
func (d *decider) admitted(names []string) (uses []api.SkillUse) {
	for _, name := range names {
		if version, err := d.Library.Admit(d.job.Agent, name, d.job.Pins[name]); err == nil && version.Name == name {
			uses = append(uses, api.SkillUse{Name: name, Digest: version.Digest})
		}
	}
	return uses
}

func (d *decider) admittedTools(names []string) (uses []api.ToolUse) {
	for _, name := range names {
		if version, err := d.Library.AdmitTool(d.job.Agent, name); err == nil {
			uses = append(uses, api.ToolUse{Name: name, Digest: version.Digest})
		}
	}
	return uses
}

func (d *decider) outage(outage *api.Outage) {
	if n := d.job.Talk.Outages; n+1 < maxOutages {
		pause := max(backoff(d.job.ID, min(n, outageDoubling)), min(time.Duration(outage.Wait), longestPause))
		d.emit(&api.JobRequeued{Cause: api.ModelDown, Error: outage.Error.Brief(), ReadyAt: d.after(pause)})
		return
	}
	d.emit(&api.JobFailed{Error: problem.New(problem.Unavailable, "after %d tries in a row, %s", maxOutages, outage.Error.Brief().Message).
		WithHint("once the model is back, `kraal job retry` goes on from the last turn")})
}

// advanceTalk is advance for the events that only a model's job has.
func advanceTalk(job *api.Record, e events.Event) (legal bool) {
	if job.Talk == nil {
		return false
	}
	was, talk := job.Status, editTalk(job)
	switch data := e.Data.(type) {
	case *api.TurnRecorded:
		job.State, job.Saves, job.Lost = data.State, job.Saves+1, 0
		checkpoint(job, e, api.Layer{Pack: data.Checkpoint, Source: data.Source})
		talk.Head, talk.Entries, talk.Usage = data.Link, talk.Entries+1, talk.Usage.Plus(data.Usage)
		talk.Checked, talk.Returned, talk.Heard = data.Kind == api.CheckEntry && !data.Failed, nil, len(job.Messages)
		if data.Usage.Turns > 0 {
			talk.Outages = 0
		}
		if data.Kind == api.ReplyEntry {
			talk.Skills, talk.Tools = data.Skills, data.Tools
		}
		if data.Failed {
			talk.Faults, talk.Fault = talk.Faults+1, cmp.Or(data.Fault, talk.Fault)
		}
		for _, skill := range data.Skills {
			pin(job, map[string]string{skill.Name: skill.Digest})
		}
		return was == api.Running

	case *api.BudgetRaised:
		if talk.Budget = data.Budget; stalled(job) || overBudget(job) {
			job.Status, job.Question, job.Blockers = api.Queued, nil, nil
			if talk.Children != nil {
				job.Status = api.Waiting // its timer shares out the new budget
			}
		}
		return !was.Finished()

	case *api.JobDelegated:
		job.Status, job.Blockers, talk.Children = api.Waiting, data.Children, data.Children
		job.Offspring = slices.Concat(job.Offspring, data.Children)
		spend(job, e)
		return was == api.Running

	case *api.JobStalled:
		return halt(job, e, api.Waiting, []string{job.Charter.Parent}) && job.Charter.Parent != ""

	case *api.JobRejoined:
		legal := regrouping(job) || talk.Children != nil && (stalled(job) || overBudget(job))
		job.Status, job.Question, job.Blockers = api.Queued, nil, nil
		talk.Children, talk.Returned, talk.Usage = nil, talk.Children, talk.Usage.Plus(data.Usage)
		return legal
	}
	return false
}

// editTalk gives job a Talk of its own, which earlier records do not share.
func editTalk(job *api.Record) *api.Talk {
	job.Talk = new(*job.Talk)
	return job.Talk
}
