package core

import (
	"slices"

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
	if err := d.haltAtLimit(d.today(parent.Agent)); err != nil || d.job.Status != api.Running {
		return err
	}
	share := parent.Talk.Budget.Share(parent.Talk.Usage, n)
	var ids []string
	for _, child := range delegation.Children {
		if err := d.unused(child.ID); err != nil {
			return err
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

// awaiting returns the parent that waits for job, or nil. A child that a person
// retries after its parent has gone on is on its own.
func (s *State) awaiting(job *api.Record) *api.Record {
	if parent := s.jobs[job.Charter.Parent]; parent != nil && slices.Contains(children(parent), job.ID) {
		return parent
	}
	return nil
}

// uncollected reports whether a parent that goes on has yet to read job's answer and files.
func (s *State) uncollected(job *api.Record) bool {
	if job.Charter == nil {
		return false
	}
	parent := s.jobs[job.Charter.Parent]
	return parent != nil && !parent.Status.Finished() && slices.Contains(slices.Concat(children(parent), parent.Talk.Returned), job.ID)
}

// stalled reports whether job waits for its parent to give it more of the budget.
func stalled(job *api.Record) bool {
	return job.Charter != nil && len(job.Blockers) == 1 && job.Blockers[0] == job.Charter.Parent
}

// regrouping reports whether each of a job's children has ended or stalled.
func regrouping(job *api.Record) bool {
	return job.Status == api.Waiting && children(job) != nil && len(job.Blockers) == 0
}

// tellParent keeps a child among its parent's blockers unless it has stalled.
func (s *State) tellParent(child *api.Record, changed func(*api.Record)) {
	if old := s.awaiting(child); old != nil && old.Status == api.Waiting && !stalled(old) {
		parent := *old
		parent.Blockers = slices.DeleteFunc(slices.Clone(parent.Blockers), func(id string) bool { return id == child.ID })
		if !stalled(child) {
			parent.Blockers = append(parent.Blockers, child.ID)
		}
		s.put(&parent)
		changed(&parent)
	}
}

// usage is what a job has spent, with the children that it waits for.
func (d *decider) usage(job *api.Record) (api.Usage, error) {
	total := job.Talk.Usage
	for _, id := range children(job) {
		child, err := d.existing(id)
		if err != nil {
			return total, err
		}
		used, err := d.usage(child)
		if total = total.Plus(used); err != nil {
			return total, err
		}
	}
	return total, nil
}

// regroup shares what is left of a job's budget among its stalled children, or
// halts it if nothing is. If none has stalled, its wait is over.
func (d *decider) regroup() error {
	parent := d.job
	short := slices.DeleteFunc(slices.Clone(children(&parent)), func(id string) bool { return d.jobs[id] == nil || !stalled(d.jobs[id]) })
	if len(short) == 0 {
		return d.rejoin()
	}
	if err := d.haltAtLimit(d.today(parent.Agent)); err != nil || !regrouping(&d.job) {
		return err
	}
	total, err := d.usage(&parent)
	if err != nil {
		return err
	}
	short = short[:min(len(short), parent.Talk.Budget.Turns-total.Turns)] // each needs a whole turn
	share := parent.Talk.Budget.Share(total, len(short))
	for _, id := range short {
		d.about(d.jobs[id])
		used, err := d.usage(&d.job)
		if err != nil {
			return err
		}
		d.emit(&api.BudgetRaised{Budget: share.Beyond(used)})
	}
	d.about(&parent)
	return nil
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
