package core

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// requestMemory is how long a resent command is recognised. Clients give up
// much sooner.
const requestMemory = 10 * time.Minute

// Apply folds the next event into the state, and calls changed with each new
// record. An event that no Decide could have made is an error.
func (s *State) Apply(e events.Event, changed func(*api.Record)) error {
	return s.Adopt(e, nil, changed)
}

// Adopt is Apply for an event that an equal state has applied already. Unless it
// is nil, made is the first record that came of that, which the two then share.
func (s *State) Adopt(e events.Event, made *api.Record, changed func(*api.Record)) error {
	if err := s.apply(e, made, changed); err != nil {
		return problem.New(problem.Damaged, "event %d, %s, cannot be applied: %v", e.Seq, e.Type, err).
			WithHint("put the latest backup into a new data folder with `kraal restore`")
	}
	s.Seq, s.Time = e.Seq, e.Time
	for len(s.Requests) > 0 && e.Time.Sub(s.Requests[0].Time) > requestMemory {
		delete(s.requests, s.Requests[0].ID)
		s.Requests = s.Requests[1:]
	}
	if e.Request != "" && !s.requests[e.Request] {
		s.requests[e.Request] = true
		s.Requests = append(s.Requests, request{e.Request, e.Time})
	}
	return nil
}

func (s *State) apply(e events.Event, made *api.Record, changed func(*api.Record)) error {
	if e.Seq != s.Seq+1 {
		return fmt.Errorf("the last event was %d", s.Seq)
	}
	if e.Job != "" {
		return s.applyToJob(e, made, changed)
	}
	if s.Access.apply(e) {
		return nil
	}
	switch data := e.Data.(type) {
	case *api.ScheduleSet:
		s.putSchedule(scheduleKey(data.Agent, data.Name), data)
	case *api.ScheduleRemoved:
		s.putSchedule(scheduleKey(data.Agent, data.Name), nil)
	default:
		if err := s.Library.Apply(e); err != nil {
			return err
		}
		s.LibrarySeq = e.Seq
		if _, blocked := data.(*library.SkillBlocked); blocked {
			for _, job := range slices.Collect(s.Unfinished()) {
				s.put(job) // to set its timer, if it uses that version
			}
		}
	}
	return nil
}

// successor returns the record that e makes of old, which is nil for a new job.
func successor(old *api.Record, e events.Event) (*api.Record, error) {
	var job api.Record
	switch created, creates := e.Data.(*api.JobCreated); {
	case creates && old != nil:
		return nil, errors.New("the job exists")
	case creates:
		job = api.Record{
			ID: e.Job, Spec: &created.Spec, Status: restingStatus(&created.Spec, nil), Seq: e.Seq, CreatedAt: e.Time,
			ReadyAt: created.ReadyAt, Blockers: created.Blockers, Schedule: created.Tick.Schedule,
		}
		if created.Charter != nil {
			job.Talk = &api.Talk{Budget: created.Budget}
		}
	case old == nil:
		return nil, errors.New("there is no such job")
	default:
		if job = *old; !advance(&job, e) {
			return nil, fmt.Errorf("the job is %s, with claim %d at step %d", old.Status, old.Claim.Number, old.NextStep())
		}
	}
	if job.Count++; e.Count != job.Count {
		return nil, fmt.Errorf("it calls itself the job's event %d, not %d", e.Count, job.Count)
	}
	return &job, nil
}

func (s *State) applyToJob(e events.Event, job *api.Record, changed func(*api.Record)) (err error) {
	remembered := s.jobs[e.Job]
	old := remembered
	created, creates := e.Data.(*api.JobCreated)
	if old == nil && !creates {
		old, err = s.past.Job(e.Job)
	}
	if err == nil && job == nil {
		job, err = successor(old, e)
	}
	if err != nil {
		return err
	}
	if creates {
		s.Newest = max(s.Newest, job.ID)
		s.ticked(job, created.Tick)
		s.Turns[job.Agent] += 0 // an agent exists once it is named
	} else {
		s.Totals[old.Status]--
	}
	s.Totals[job.Status]++
	s.replace(remembered, job)
	changed(job)
	switch data := e.Data.(type) {
	case *api.JobCreated:
		if job.Kind == api.KindDream && job.Charter != nil {
			s.noteDream(job)
		}
	case *api.JobClaimed:
		s.queue.served(job.Agent, e.Seq)
	case *api.TurnRecorded:
		s.charge(job.Agent, data.Usage, e.Time)
	case *api.JobStalled, *api.BudgetRaised, *api.JobRetried:
		if job.Charter != nil {
			s.tellParent(job, changed)
		}
	case *api.JobSucceeded, *api.JobFailed, *api.JobStopped:
		s.noteSignal(job)
	}
	if job.Status.Finished() && s.dependants[job.ID] != nil {
		s.unblock(job, changed)
	}
	return nil
}

// restingStatus is the status of a job that is ready but for what it is after.
func restingStatus(spec *api.Spec, handover []api.Handover) api.Status {
	if len(spec.After) > len(handover) {
		return api.Waiting
	}
	return api.Queued
}

// unblock tells a finished job's dependants. One that has no blockers left gets
// a timer, and Decide then starts it or fails it.
func (s *State) unblock(finished *api.Record, changed func(*api.Record)) {
	for _, id := range slices.Collect(maps.Keys(s.dependants[finished.ID])) {
		job := *s.jobs[id]
		job.Blockers = slices.DeleteFunc(slices.Clone(job.Blockers), func(blocker string) bool { return blocker == finished.ID })
		if finished.Status != api.Succeeded && children(&job) == nil {
			job.Blockers, job.ReadyAt = nil, never
		}
		s.put(&job)
		changed(&job)
	}
}
