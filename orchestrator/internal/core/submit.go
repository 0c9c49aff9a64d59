package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

const (
	defaultMaxUnfinished   = 2_000_000
	defaultHandlerAttempts = 3
)

// Submit admits a job. In Spec, Plan has the skills of the job's own steps as
// they were typed, and Template only a plugin's name, unless the job has an
// Origin whose template it keeps.
type Submit struct {
	ID    string
	Spec  api.Spec
	Delay time.Duration
	At    time.Time
}

func (c Submit) decide(d *decider) error {
	if same, err := c.earlier(d); same != nil || err != nil {
		if same != nil {
			d.about(same)
		}
		return err
	}
	if err := d.room(); err != nil {
		return err
	}
	if origin := c.Spec.Origin.Job; origin != "" {
		job, err := d.existing(origin)
		if err != nil {
			return err
		} else if err := unusable(job); err != nil {
			return err
		}
		// A job's first checkpoint holds what it was handed. From before that, it must be handed again.
		if !slices.ContainsFunc(c.Spec.Base, func(l api.Layer) bool { return l.Seq > job.Seq }) {
			c.Spec.After = job.After
		}
	}
	spec, err := admit(d.Library, c.Spec)
	if err != nil {
		return err
	}
	created := &api.JobCreated{Spec: spec}
	var doomed bool
	if created.Blockers, doomed, err = d.blockers(spec.Agent, spec.After); err != nil {
		return err
	}
	if at := cmp.Or(c.At.UTC(), d.now.Add(c.Delay)); at.After(d.now) && !doomed {
		created.ReadyAt = at
	}
	d.create(c.ID, created)
	return nil
}

func (d *decider) create(id string, created *api.JobCreated) {
	d.about(&api.Record{ID: id, Spec: &created.Spec})
	d.emit(created)
}

// earlier returns the job that this very request has made before, if any.
func (c Submit) earlier(d *decider) (*api.Record, error) {
	job, err := d.State.Job(c.ID)
	switch {
	case err != nil:
		return nil, err
	case job != nil && job.Agent != c.Spec.Agent:
		return nil, taken(c.ID)
	case job != nil || c.Spec.Key == "":
		return job, nil
	}
	job, err = d.JobByKey(c.Spec.Agent, c.Spec.Key)
	if job != nil && job.Fingerprint != c.Spec.Fingerprint {
		return nil, problem.New(problem.Conflict, "the key %q belongs to job %s, which asked for something else", job.Key, api.ShortID(job.ID)).
			WithHint("use a new key for a new request")
	}
	return job, err
}

// unused refuses the id of a job that exists.
func (d *decider) unused(id string) error {
	job, err := d.State.Job(id)
	if err == nil && job != nil {
		return taken(id)
	}
	return err
}

func taken(id string) error {
	return problem.New(problem.Conflict, "the id %s is taken", id).WithHint("make a new UUIDv7 for each request")
}

// room refuses one more unfinished job when there are too many.
func (d *decider) room() error {
	unfinished := d.Totals[api.Queued] + d.Totals[api.Running] + d.Totals[api.Waiting] + d.Totals[api.WaitingOnUser]
	if limit := cmp.Or(d.rules.MaxUnfinished, defaultMaxUnfinished); unfinished >= limit {
		return problem.New(problem.Full, "the queue is full: %d jobs are unfinished", unfinished).
			WithHint("let some finish, stop some, or raise max_unfinished in kraal.yaml")
	}
	return nil
}

// blockers returns those of an agent's jobs that are still to be waited for. If
// one has ended badly the waiter is doomed, and there is nothing to wait for.
func (d *decider) blockers(agent string, after []string) (unfinished []string, doomed bool, err error) {
	for _, id := range after {
		job, err := d.existing(id)
		switch {
		case err != nil:
			return nil, false, err
		case job.Agent != agent:
			return nil, false, problem.New(problem.Forbidden, "job %s belongs to another agent", api.ShortID(id)).
				WithHint("a job can wait only for jobs of its own agent")
		case job.Erased:
			return nil, false, Erased(job)
		case !job.Status.Finished():
			unfinished = append(unfinished, id)
		case job.Status != api.Succeeded:
			doomed = true
		}
	}
	if doomed {
		return nil, true, nil
	}
	return unfinished, false, nil
}

// unusable says why nothing can go on from a job, if that is so.
func unusable(job *api.Record) error {
	switch {
	case job.Erased:
		return Erased(job)
	case job.Refused && job.Schedule == "":
		return problem.New(problem.Conflict, "job %s only stands for a request that was refused", api.ShortID(job.ID)).WithHint("correct the request and send it again")
	case job.Refused:
		return problem.New(problem.Conflict, "job %s only stands for a tick of the schedule %s that was refused", api.ShortID(job.ID), job.Schedule).
			WithHint("wait for the next tick, or submit the job yourself")
	}
	return nil
}

// Erased is the problem with reaching for the files of an erased job.
func Erased(job *api.Record) error {
	return problem.New(problem.NotFound, "the files of job %s were erased", api.ShortID(job.ID)).
		WithHint("`kraal audit log --job %s` shows when and by whom", api.ShortID(job.ID))
}
