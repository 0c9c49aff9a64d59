// Package offline lists what a data folder holds while no server runs on it, for
// shell completion. It reads only the index, so it starts nothing and changes
// nothing, and may miss what a server that crashed did in its last moments.
package offline

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/index"
)

// Index is the path of a data folder's index.
type Index string

// request has the fields that the listing operations read.
type request struct {
	api.ListRequest
	Name string `json:"name"`
}

// Invoke is an api.Invoker for the operations that list jobs, the library,
// schedules and tokens. A job has only what names and describes it.
func (x Index) Invoke(_ context.Context, op string, body json.RawMessage) (json.RawMessage, error) {
	var r request
	if err := json.Unmarshal(body, &r); err != nil {
		return nil, err
	}
	list, err := x.list(op, r)
	if err != nil {
		return nil, err
	}
	return json.Marshal(list)
}

func (x Index) list(op string, r request) (any, error) {
	if op == api.ListJobs.Name {
		return x.jobs(r.ListRequest)
	}
	snapshot, err := index.Peek(string(x), func(*index.Index) error { return nil })
	if err != nil {
		return nil, err
	}
	state, err := core.NewState(snapshot, nil)
	if err != nil {
		return nil, err
	}
	switch op {
	case api.ListSkills.Name:
		return state.Library.Skills(library.ListSkills{Viewer: library.Viewer{Agent: r.Agent}, All: true})
	case api.ListPlugins.Name:
		return state.Library.Plugins(r.Agent)
	case api.ListVersions.Name:
		return state.Library.Versions(r.Agent, r.Name)
	case api.ListLessons.Name:
		return state.Library.Lessons(r.Agent, r.Name)
	case api.ListAgents.Name:
		return state.Library.Agents(slices.Collect(maps.Keys(state.Turns))...), nil
	case api.ListSchedules.Name:
		return slices.DeleteFunc(slices.Collect(maps.Values(state.Schedules)), func(s *api.ScheduleSet) bool {
			return cmp.Or(r.Agent, s.Agent) != s.Agent
		}), nil
	case api.ListTokens.Name:
		return slices.Collect(maps.Values(state.Access.Tokens)), nil
	}
	return nil, problem.New(problem.Unavailable, "%s needs a server", op)
}

// effort is the most jobs that one list looks at, which keeps it brief.
const effort = 1000

func (x Index) jobs(r api.ListRequest) (jobs []api.Job, err error) {
	tag := index.All
	if r.Status != "" {
		tag = index.StatusTag(r.Status)
	} else if r.Agent != "" {
		tag = index.AgentTag(r.Agent)
	}
	seen := 0
	_, err = index.Peek(string(x), func(stored *index.Index) error {
		return stored.Walk(tag, "", func(job *api.Record) bool {
			if cmp.Or(r.Agent, job.Agent) == job.Agent {
				jobs = append(jobs, outline(job))
			}
			seen++
			return len(jobs) < r.Limit && seen < effort
		})
	})
	return jobs, err
}

func outline(r *api.Record) api.Job {
	job := api.Job{ID: r.ID, Status: r.Status, Kind: r.Kind, Title: r.Title, Task: r.Task.Value, Template: r.Template.Plugin}
	if steps := r.Steps.Value; len(steps) > 0 {
		job.Steps = []api.JobStep{{Skill: steps[0].Skill, Script: steps[0].Script, Args: steps[0].Args, Run: steps[0].Run, Ask: steps[0].Ask}}
	}
	return job
}
