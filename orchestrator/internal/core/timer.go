package core

import (
	"cmp"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// timer is a job or a schedule that needs a decision at some time, though no
// command asks for one.
type timer struct {
	at            time.Time
	job, schedule string
}

func (a timer) before(b timer) bool {
	return cmp.Or(a.at.Compare(b.at), cmp.Compare(a.job, b.job), cmp.Compare(a.schedule, b.schedule)) < 0
}

// attention returns when a job needs its timer.
func (s *State) attention(job *api.Record) (at time.Time, needed bool) {
	switch {
	case job.Status.Finished():
		return never, false
	case s.blocked(job) != nil:
		return never, true
	case job.Status == api.Waiting:
		return job.ReadyAt, len(job.Blockers) == 0
	}
	return job.ReadyAt, !job.ReadyAt.IsZero()
}

// blocked returns why a job may not go on, if it uses a blocked version now or
// in a later step.
func (s *State) blocked(job *api.Record) error {
	if len(s.Library.Blocked) == 0 {
		return nil
	}
	if job.Talk != nil {
		for _, use := range job.Talk.Skills {
			if s.Library.IsBlocked(use.Name, use.Digest) {
				_, err := admitSkill(s.Library, job.Spec, use.Name, use.Digest)
				return err
			}
		}
		for _, use := range job.Talk.Tools {
			if s.Library.IsBlocked(use.Name, use.Digest) {
				return problem.New(problem.Disabled, "version %.12s of the tool %s is blocked", use.Digest, use.Name).
					WithHint("choose another with `kraal skill use`, then `kraal job retry`")
			}
		}
	}
	if len(job.Pins) == 0 {
		return nil
	}
	for _, names := range job.Plan[min(job.NextStep()-1, len(job.Plan)):] {
		for _, name := range names {
			if digest := job.Pins[name]; digest != "" && s.Library.IsBlocked(name, digest) {
				_, err := admitSkill(s.Library, job.Spec, name, digest)
				return err
			}
		}
	}
	return nil
}

// NextTimer returns when Wake next has something to decide.
func (s *State) NextTimer() (at time.Time, set bool) {
	t, set := s.timers.Min()
	return t.at, set
}

// Wake decides the earliest timer, if it is due. NewID is for the job that a
// schedule may make. Refused says why its last decision could not be recorded,
// and makes it fail the job instead: a timer that stayed due would stop the log.
type Wake struct {
	NewID   string
	Refused error
}

func (c Wake) decide(d *decider) error {
	t, set := d.timers.Min()
	switch {
	case !set || t.at.After(d.now):
		return nil
	case t.schedule != "":
		d.tick(d.Schedules[t.schedule], c)
		return nil
	}
	d.about(d.jobs[t.job])
	if err := cmp.Or(c.Refused, d.blocked(&d.job)); err != nil {
		rejoining := d.rejoin()
		d.emit(&api.JobFailed{Error: problem.From(err)})
		return rejoining
	}
	if children(&d.job) != nil {
		return d.regroup()
	} else if d.job.Status == api.Waiting {
		return d.handOver()
	}
	d.emit(&api.JobDue{})
	return nil
}

// handOver gives a job the workspaces that it has waited for, as many as suit
// one event, or fails it.
func (d *decider) handOver() error {
	const enoughPacks = 1000
	due, packs := &api.JobDue{}, 0
	var bad *api.Record
	for _, id := range d.job.After[len(d.job.Handover):] {
		job, err := d.existing(id)
		switch {
		case err != nil:
			return err
		case job.Status != api.Succeeded && (bad == nil || job.Status.Finished()):
			bad = job
		case packs < enoughPacks:
			layers := job.Workspace()
			due.Handover, packs = append(due.Handover, api.Handover{Job: id, Packs: api.Packs(layers)}), packs+len(layers)
		}
	}
	if bad == nil {
		d.emit(due)
		return nil
	}
	short := api.ShortID(bad.ID)
	d.emit(&api.JobFailed{Error: problem.New(problem.Failed, "job %s, which this job waits for, did not succeed", short).
		WithHint("see `kraal job show %s`; retry that job, then this one", short)})
	return nil
}
