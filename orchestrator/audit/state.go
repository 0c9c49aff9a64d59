package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// Moment is just after the event Seq, or just after the last event at or before
// Time. The zero Moment is now.
type Moment struct {
	Seq  uint64
	Time time.Time
}

func (m Moment) precedes(e events.Event) bool {
	return m.Seq != 0 && e.Seq > m.Seq || !m.Time.IsZero() && e.Time.After(m.Time)
}

// StateRequest says when to look, and at what.
type StateRequest struct {
	At Moment
	// Agent, if set, narrows the jobs, lessons and schedules to its own. Skills and
	// plugins are as this agent, or else the default one, had them.
	Agent string
	// Finished is how many of the newest finished jobs to list.
	Finished int
	Progress Progress
}

// State is how things stood just after the event Seq.
type State struct {
	Seq    uint64             `json:"seq"`
	Time   time.Time          `json:"time,omitzero"` // of that event
	Totals map[api.Status]int `json:"totals"`        // of every agent's jobs
	Jobs   []JobState         `json:"jobs"`          // oldest first

	Agents    []string             `json:"agents"`
	Skills    []library.SkillInfo  `json:"skills"` // with their grants
	Plugins   []library.PluginInfo `json:"plugins"`
	Lessons   []library.Lesson     `json:"lessons"`
	Schedules []api.Schedule       `json:"schedules"`
}

// JobState is a job as it stood.
type JobState struct {
	ID       string            `json:"id"`
	Agent    string            `json:"agent"`
	Kind     string            `json:"kind"`
	Title    string            `json:"title,omitempty"`
	Task     string            `json:"task,omitempty"` // if it is short enough to be in the log itself
	Template string            `json:"template,omitempty"`
	Status   api.Status        `json:"status"`
	Attempt  int               `json:"attempt"`
	Worker   string            `json:"worker,omitempty"` // of its latest claim
	Skills   map[string]string `json:"skills,omitempty"` // the versions that it keeps
	Error    *api.Error        `json:"error,omitempty"`
	Erased   bool              `json:"erased,omitempty"`
	Seq      uint64            `json:"seq"` // the event that created it
}

func stateOf(job *api.Record) JobState {
	return JobState{job.ID, job.Agent, job.Kind, job.Title, job.Task.Value, job.Template.Plugin, job.Status, job.Attempt, job.Claim.Worker, job.Pins, job.Error, job.Erased, job.Seq}
}

// StateAt replays the log up to a moment.
func StateAt(ctx context.Context, client *orchestrator.Client, q StateRequest) (State, error) {
	r, err := newReplay(client.Log(), q.Progress)
	if err != nil {
		return State{}, err
	}
	defer r.close()
	err = r.run(ctx, present, func(e events.Event) error {
		if q.At.precedes(e) {
			return errEnough
		}
		return r.apply(e)
	}, nil)
	if err != nil {
		return State{}, err
	}
	if r.Seq < q.At.Seq {
		return State{}, problem.New(problem.NotFound, "there is no event %d; the last is %d", q.At.Seq, r.Seq).WithHint("see `kraal audit log`")
	}
	s := State{Seq: r.Seq, Time: r.Time, Totals: r.Totals, Agents: r.agents(), Schedules: []api.Schedule{}}
	for _, key := range slices.Sorted(maps.Keys(r.Schedules)) {
		if schedule := r.Schedules[key].Schedule; cmp.Or(q.Agent, schedule.Agent) == schedule.Agent {
			s.Schedules = append(s.Schedules, schedule)
		}
	}
	viewer := library.Viewer{Agent: cmp.Or(q.Agent, api.DefaultAgent)}
	var errs [4]error
	s.Skills, errs[0] = r.Library.Skills(library.ListSkills{Viewer: viewer, All: true})
	s.Plugins, errs[1] = r.Library.Plugins(viewer.Agent)
	s.Lessons, errs[2] = r.Library.Lessons(q.Agent, "")
	s.Jobs, errs[3] = r.jobs(q.Agent, q.Finished)
	s.Lessons = append([]library.Lesson{}, s.Lessons...)
	return s, cmp.Or(errs[:]...)
}

// agents returns the name of every agent so far.
func (r *replay) agents() (names []string) {
	for _, agent := range r.Library.Agents(slices.Collect(maps.Keys(r.Turns))...) {
		names = append(names, agent.Name)
	}
	return names
}

// jobs returns the unfinished jobs and so many finished ones, of one agent or all.
func (r *replay) jobs(agent string, finished int) ([]JobState, error) {
	jobs := []JobState{}
	for job := range r.Unfinished() {
		if cmp.Or(agent, job.Agent) == job.Agent {
			jobs = append(jobs, stateOf(job))
		}
	}
	if err := r.settle(); err != nil {
		return nil, err
	}
	err := r.archive.Walk(func(job *api.Record) bool {
		if finished > 0 && job.Status.Finished() && cmp.Or(agent, job.Agent) == job.Agent {
			jobs, finished = append(jobs, stateOf(job)), finished-1
		}
		return finished > 0
	})
	slices.SortFunc(jobs, func(a, b JobState) int { return cmp.Compare(a.Seq, b.Seq) })
	return jobs, err
}
