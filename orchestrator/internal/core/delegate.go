package core

import (
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// delegate makes a job's children, which share what is left of its budget, and
// has it wait for them.
func (d *decider) delegate(delegation *api.Delegation) error {
	parent, n := d.job, len(delegation.Children)
	if n == 0 || n > api.MaxChildren || parent.Charter.Depth >= api.MaxDepth {
		return problem.New(problem.Invalid, "job %s cannot have %d children at depth %d", parent.ID, n, parent.Charter.Depth)
	}
	if d.haltAtLimit(d.today(parent.Agent)); d.job.Status != api.Running {
		return nil
	}
	budget, used := parent.Talk.Budget, parent.Talk.Usage
	share := api.Budget{
		Turns: max(1, (budget.Turns-used.Turns)/n), Tokens: max(1, (budget.Tokens-used.Tokens())/int64(n)), Time: max(1, (budget.Time-used.Time)/api.Duration(n)),
	}
	var ids []string
	for _, child := range delegation.Children {
		if taken, err := d.State.Job(child.ID); err != nil {
			return err
		} else if taken != nil {
			return problem.New(problem.Conflict, "the id %s is taken", child.ID)
		}
		// It has no checks, which are about the whole job's result.
		spec := api.Spec{
			Agent: parent.Agent, Kind: api.KindModel, Task: child.Task, Template: parent.Template,
			Charter: &api.Charter{Parent: parent.ID, Depth: parent.Charter.Depth + 1},
			Policy:  api.Policy{Timeout: parent.Timeout, MaxAttempts: parent.MaxAttempts, Priority: parent.Priority, Model: parent.Model, Budget: share},
		}
		if delegation.Files.Size > 0 {
			spec.Base = []api.Layer{{Pack: delegation.Files, Source: "its parent's files"}}
		}
		d.create(child.ID, &api.JobCreated{Spec: spec})
		ids = append(ids, child.ID)
	}
	d.about(&parent)
	d.emit(&api.JobDelegated{Children: ids})
	return nil
}

// children returns those that a job waits for.
func children(job *api.Record) []string {
	if job.Talk == nil {
		return nil
	}
	return job.Talk.Children
}

// awaited returns the jobs whose end a waiting job is to hear of.
func awaited(job *api.Record) []string {
	if ids := children(job); ids != nil {
		return ids
	}
	return job.After
}

// rejoin ends the wait, if any, of the decision's job for its children. It stops
// those that have not ended, and charges the job what all of them used.
func (d *decider) rejoin() error {
	parent, rejoined := d.job, &api.JobRejoined{}
	for _, id := range children(&parent) {
		if err := d.find(id); err != nil {
			return err
		}
		if !d.job.Status.Finished() {
			if err := d.rejoin(); err != nil {
				return err
			}
			d.emit(&api.JobStopped{})
		}
		rejoined.Usage = rejoined.Usage.Plus(d.job.Talk.Usage)
	}
	if d.about(&parent); children(&parent) != nil {
		d.emit(rejoined)
	}
	return nil
}
