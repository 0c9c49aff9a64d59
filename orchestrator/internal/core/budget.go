package core

import (
	"cmp"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Day is what an agent's jobs spent on models in one day, by UTC.
type Day struct {
	Date  string    `json:"date"`
	Usage api.Usage `json:"usage"`
}

func (l *Ledger) spentOn(agent string, at time.Time) api.Usage {
	if day := l.Days[agent]; day.Date == at.UTC().Format(time.DateOnly) {
		return day.Usage
	}
	return api.Usage{}
}

func (l *Ledger) charge(agent string, usage api.Usage, at time.Time) {
	l.Days = with(l.Days, agent, Day{at.UTC().Format(time.DateOnly), l.spentOn(agent, at).Plus(usage)})
}

func (d *decider) today(agent string) api.Usage { return d.spentOn(agent, d.now) }

// limit returns what bars the job and its children from another call of their model, or nil.
func (d *decider) limit(budget api.Budget, today api.Usage) (*api.Error, error) {
	id, who := api.ShortID(d.job.ID), "the job has"
	if children(&d.job) != nil {
		who = "the job and its children have"
	}
	used, err := d.usage(&d.job)
	if reached := budget.Reached(used); reached != "" {
		return problem.New(problem.Limit, "%s used its budget of %s", who, reached).
			WithHint("`kraal job raise %s` with a higher --max-turns, --max-tokens or --max-time", id), err
	}
	if reached := d.Library.Profile(d.job.Agent).Daily.Reached(today); reached != "" {
		return problem.New(problem.Limit, "the agent %s has used its daily cap of %s", d.job.Agent, reached).
			WithHint("raise the cap with `kraal agent set`, or wait for midnight UTC; then `kraal job raise %s`", id), err
	}
	return nil, err
}

// haltAtLimit parks a job that may not call its model again. A child leaves that
// to its parent, and a dream, which nobody watches, fails.
func (d *decider) haltAtLimit(today api.Usage) error {
	switch limit, err := d.limit(d.job.Talk.Budget, today); {
	case limit == nil || err != nil:
		return err
	case d.job.Kind != api.KindModel:
		d.emit(&api.JobFailed{Error: limit})
	case d.awaiting(&d.job) != nil:
		d.emit(&api.JobStalled{})
	default:
		d.emit(&api.JobParked{Question: api.Question{Budget: true, Text: events.Spill[string]{Value: limit.Message + "; " + limit.Hint}}})
	}
	return nil
}

func overBudget(job *api.Record) bool { return job.Question != nil && job.Question.Budget }

// Raise changes the limits that Budget names. It is refused if it would leave a
// parked job no room to go on.
type Raise struct {
	Job    string
	Budget api.Budget
}

func (c Raise) decide(d *decider) error {
	switch err := cmp.Or(c.Budget.Validate(), d.find(c.Job)); {
	case err != nil:
		return err
	case d.job.Talk == nil:
		return problem.New(problem.Invalid, "job %s has no model, and so no budget", api.ShortID(c.Job)).WithHint("see `kraal job show`")
	case d.job.Status.Finished():
		return d.wrongStatus("`kraal job retry` or `respawn` sets it going again")
	case d.awaiting(&d.job) != nil:
		parent := api.ShortID(d.job.Charter.Parent)
		return problem.New(problem.Conflict, "job %s has a share of the budget of job %s", api.ShortID(c.Job), parent).WithHint("`kraal job raise %s`", parent)
	}
	budget, parked := c.Budget.Or(d.job.Talk.Budget), overBudget(&d.job)
	if limit, err := d.limit(budget, d.today(d.job.Agent)); err != nil {
		return err
	} else if limit != nil && parked {
		return limit
	}
	if parked || budget != d.job.Talk.Budget {
		d.emit(&api.BudgetRaised{Budget: budget})
	}
	return nil
}
