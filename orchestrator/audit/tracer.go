package audit

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// tracer follows the library, and those jobs that could use the skill.
type tracer struct {
	Impact
	schema *events.Schema
	digest string
	agent  string
	usesIn func(events.Event) []Use

	library   *library.State
	standings map[string]Standing // everyone's, and those of agents that differ
	jobs      map[string]*api.Record
	affected  map[string]*Affected
}

// resolve finds the skill's whole name and its versions, in the library as of head.
func (t *tracer) resolve(ctx context.Context, client *orchestrator.Client, head events.Head) error {
	lib, err := replayLibrary(ctx, client, head, nil)
	if err != nil {
		return err
	}
	versions, unknown := lib.Versions(t.agent, t.Name)
	if unknown != nil && !problem.Is(unknown, problem.NotFound) {
		return unknown
	} else if unknown == nil {
		t.Name = versions[0].Name
	}
	for _, owner := range lib.Agents() {
		if own, err := lib.Versions(owner.Name, t.Name); err == nil && t.agent == "" {
			versions, t.Name = append(versions, own...), own[0].Name
		}
	}
	for _, v := range versions {
		listed := slices.ContainsFunc(t.Versions, func(w library.VersionInfo) bool { return w.Digest == v.Digest && w.Added.Equal(v.Added) })
		if !listed && strings.HasPrefix(v.Digest, t.digest) {
			t.Versions = append(t.Versions, v)
		}
	}
	switch {
	case len(versions) == 0:
		return unknown
	case len(t.Versions) == 0:
		return problem.New(problem.NotFound, "%q has no version %.64q", t.Name, t.digest).WithHint("`kraal skill versions %s` lists them", t.Name)
	}
	return nil
}

// read decodes only the events that may matter.
func (t *tracer) read(f *events.Frame) error {
	if f.Family != api.LibraryFamily && f.Family != api.JobFamily {
		return nil
	}
	for seq, line := range f.Lines() {
		if f.Family == api.JobFamily && t.jobs[string(jobOf(line))] == nil && !mayHold(line, t.Name) && !mayHold(line, `charter"`) {
			continue
		}
		e, err := decodeLine(t.schema, f, seq, line)
		if err != nil {
			return err
		} else if f.Family == api.JobFamily {
			err = t.noteJob(e)
		} else if err = t.library.Apply(e); err == nil {
			t.noteChanges(e)
		}
		if err != nil {
			return &events.Fault{Seq: seq, Err: err}
		}
	}
	return nil
}

func (t *tracer) names(name string) bool {
	return name == t.Name || strings.HasPrefix(name, t.Name+":")
}

// mayUse reports whether e creates a job that the rules could let use the skill.
func (t *tracer) mayUse(e events.Event) bool {
	created, ok := e.Data.(*api.JobCreated)
	return ok && (created.Charter != nil || slices.ContainsFunc(slices.Concat(created.Plan...), t.names))
}

// noteJob fails at a use by a job that could not make it, as it has not seen that job created.
func (t *tracer) noteJob(e events.Event) error {
	uses := slices.DeleteFunc(t.usesIn(e), func(use Use) bool { return !t.names(use.Name) })
	if t.jobs[e.Job] == nil && len(uses) == 0 && !t.mayUse(e) {
		return nil
	}
	job, err := core.ApplyAlone(t.jobs[e.Job], e)
	if err != nil {
		return err
	}
	t.jobs[e.Job] = job
	for _, use := range uses {
		if !t.covers(job.Agent, use.Digest) {
			continue
		}
		if t.affected[e.Job] == nil {
			t.affected[e.Job] = &Affected{JobState: JobState{ID: e.Job}}
			t.Jobs = append(t.Jobs, t.affected[e.Job])
		}
		affected := t.affected[e.Job]
		affected.Uses, affected.since = append(affected.Uses, use), cmp.Or(affected.since, e.Seq)
	}
	switch affected := t.affected[e.Job]; {
	case affected != nil && affected.since != 0:
		affected.follow(job, e)
	case affected == nil && (job.Status == api.Succeeded || job.Erased): // it cannot be retried
		delete(t.jobs, e.Job)
	}
	return nil
}

// follow notes what a job writes. A retry goes on from its checkpoints, and so is
// clear of the skill if it has none since the use, and did not begin with it.
func (a *Affected) follow(job *api.Record, e events.Event) {
	if files := job.Files(); len(files) > 0 && files[len(files)-1].Seq == e.Seq {
		a.written = append(a.written, files[len(files)-1])
	}
	kept := a.since == job.Seq || slices.ContainsFunc(job.Checkpoints, func(l api.Layer) bool { return l.Seq >= a.since })
	if _, retried := e.Data.(*api.JobRetried); retried && !kept {
		a.since = 0
	}
}

// covers reports whether a version that an agent has is in question. If one agent
// was named, another's own skill of the same name is not.
func (t *tracer) covers(agent, digest string) bool {
	return strings.HasPrefix(digest, t.digest) && (cmp.Or(t.agent, agent) == agent ||
		slices.ContainsFunc(t.Versions, func(v library.VersionInfo) bool { return v.Digest == digest }))
}

// noteChanges asks the library rather than reading e, since a skill also goes on
// and off with its plugin, with roles, pins and blocks.
func (t *tracer) noteChanges(e events.Event) {
	before, everyone := t.standings[""], t.standing("")
	if t.standings[""] = everyone; !reflect.DeepEqual(before, everyone) {
		t.Changes = append(t.Changes, Change{actOf(e), "", everyone})
	}
	for _, info := range t.library.Agents(slices.Collect(maps.Keys(t.standings))...) {
		agent := info.Name
		expected, differed := t.standings[agent]
		if !differed {
			expected = everyone
		}
		now := t.standing(agent)
		if !reflect.DeepEqual(now, expected) {
			t.Changes = append(t.Changes, Change{actOf(e), agent, now})
		}
		if t.standings[agent] = now; reflect.DeepEqual(now, everyone) {
			delete(t.standings, agent)
		}
	}
}

func (t *tracer) standing(agent string) (s Standing) {
	lib := t.library
	if plugin, err := lib.Plugin(agent, t.Name); err == nil {
		s = Standing{Digest: plugin.Digest, Enabled: plugin.Enabled}
	} else if skill, err := lib.Skill(library.Viewer{Agent: agent}, t.Name); err == nil && skill.Name == t.Name {
		s = Standing{skill.Digest, skill.Enabled, skill.Access}
	}
	if !t.covers(agent, s.Digest) {
		return Standing{}
	}
	return s
}
