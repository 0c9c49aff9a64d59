package core

import (
	"maps"
	"slices"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

const (
	signalLife      = 30 * 24 * time.Hour
	signalsKept     = 30
	signalsForRound = 10
	dreamInterval   = 24 * time.Hour
)

// Dreams is what one agent has to learn from.
type Dreams struct {
	Signals []library.Evidence `json:"signals"`         // the newest, oldest first
	Fresh   int                `json:"fresh,omitempty"` // how many of them no round has reflected on
	Job     string             `json:"job,omitempty"`   // the latest round
	At      time.Time          `json:"at,omitzero"`
}

// noteSignal remembers a job that has just ended, if it used a skill and had a
// failed call or a person's message. A steps job's messages only answer its steps.
func (l *Ledger) noteSignal(job *api.Record) {
	if len(job.Pins) == 0 || job.Draft != nil {
		return
	}
	last, _ := job.LastRun()
	human := job.Talk != nil && len(job.Messages) > 0
	if !human && last.Error == nil && len(job.FailedRuns) == 0 && (job.Talk == nil || job.Talk.Faults == 0) {
		return
	}
	dreams := l.Dreams[job.Agent]
	others := slices.DeleteFunc(slices.Clone(dreams.Signals), func(e library.Evidence) bool { return e.Job == job.ID })
	if len(others) == len(dreams.Signals) {
		dreams.Fresh++
	}
	dreams.Signals = append(others[max(0, len(others)+1-signalsKept):],
		library.Evidence{Job: job.ID, Ended: job.FinishedAt, Skills: slices.Sorted(maps.Keys(job.Pins)), Human: human})
	l.Dreams = with(l.Dreams, job.Agent, dreams)
}

func (l *Ledger) noteDream(job *api.Record) {
	dreams := l.Dreams[job.Agent]
	if dreams.Job, dreams.At = job.ID, job.CreatedAt; job.Charter.Reflects {
		dreams.Fresh = 0
	}
	l.Dreams = with(l.Dreams, job.Agent, dreams)
}

// Signals returns an agent's evidence that is still recent, oldest first.
func (l *Ledger) Signals(agent string, now time.Time) []library.Evidence {
	return slices.DeleteFunc(slices.Clone(l.Dreams[agent].Signals), func(e library.Evidence) bool { return now.Sub(e.Ended) > signalLife })
}

// Dream starts a round of dreaming. The Daily one starts only if enough has
// happened, or a lesson is due.
type Dream struct {
	ID, Agent string
	Model     string // "" to spend no tokens
	Daily     bool
}

func (c Dream) decide(d *decider) error {
	dreams := d.Dreams[c.Agent]
	if last := d.jobs[dreams.Job]; dreams.Job == c.ID || last != nil && !last.Status.Finished() {
		return d.find(dreams.Job)
	}
	signals := len(d.Signals(c.Agent, d.now))
	reflects := signals > 0 && (!c.Daily || min(dreams.Fresh, signals) >= signalsForRound)
	switch idle := !reflects && len(d.Library.Due(c.Agent, d.now)) == 0; {
	case c.Daily && (idle || d.now.Sub(dreams.At) < dreamInterval):
		return nil
	case idle:
		return problem.New(problem.Conflict, "the agent %s has nothing to reflect on, and no lesson to review", c.Agent).
			WithHint("dreaming learns from the last 30 days' jobs in which a skill failed or a person stepped in")
	}
	if err := d.unused(c.ID); err != nil {
		return err
	}
	d.create(c.ID, &api.JobCreated{Spec: api.Spec{
		Agent: c.Agent, Kind: api.KindDream, Title: "Reflect on recent jobs, and review lessons", Charter: &api.Charter{Reflects: reflects},
		Policy: api.Policy{MaxAttempts: defaultHandlerAttempts, Priority: -1, Model: c.Model, Budget: api.Budget{Turns: 3}},
	}})
	return d.room()
}

// Learning returns the command that judges a reflection, if the claim is a
// running dream's. A round that only reviews can add no lesson.
func (s *State) Learning(learning api.Learning, now time.Time) (library.Learn, error) {
	job := s.jobs[learning.Job]
	if job == nil || job.Kind != api.KindDream || job.Status != api.Running || job.Claim.Number != learning.Claim {
		return library.Learn{}, stale(learning.ClaimID)
	}
	learn := library.Learn{Agent: job.Agent, Round: job.ID, Evidence: s.Signals(job.Agent, now), Reflection: learning.Reflection}
	if !job.Charter.Reflects {
		learn.Lessons = nil
	}
	return learn, nil
}

// Learn records what of a dream's reflection passes the gates.
type Learn struct{ api.Learning }

func (c Learn) decide(d *decider) error {
	learn, err := d.Learning(c.Learning, d.now)
	if err != nil {
		return err
	}
	return ChangeLibrary{learn}.decide(d)
}
