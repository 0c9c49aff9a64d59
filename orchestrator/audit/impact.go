package audit

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// Impact is all that the log says of a skill or plugin, or of one version of it.
type Impact struct {
	Name     string                `json:"name"`
	Versions []library.VersionInfo `json:"versions"` // who installed each, and when
	Changes  []Change              `json:"changes"`
	Jobs     []*Affected           `json:"jobs"`
}

// Act is the event at which something happened.
type Act struct {
	Seq    uint64    `json:"seq"`
	Time   time.Time `json:"time"`
	Type   string    `json:"type"`
	Actor  string    `json:"actor"`
	Reason string    `json:"reason,omitempty"`
}

func actOf(e events.Event) Act { return Act{e.Seq, e.Time, e.Type, e.Actor, e.Reason} }

// Change is an event that changed what an agent had of the skill.
type Change struct {
	Act
	// Agent is empty for everyone but those with a change of their own at this
	// event, and those that already differed.
	Agent string `json:"agent,omitempty"`
	Standing
}

// Standing is what an agent has of a skill. It is zero if that is none of the
// versions in question.
type Standing struct {
	Digest  string `json:"digest,omitempty"`
	Enabled bool   `json:"enabled"`
	library.Access
}

// Use is an event at which a job viewed or ran a skill, or took a plugin's template.
type Use struct {
	Act
	api.SkillUse
}

// Affected is a job that used the skill, and the artifacts that it wrote from then on.
type Affected struct {
	JobState
	Uses      []Use      `json:"uses"`
	Artifacts []Artifact `json:"artifacts"`

	since   uint64      // the use that its workspace still bears, or 0
	written []api.Layer // what it wrote meanwhile, in failed steps too
}

// SkillImpact replays the log for what concerns NAME or NAME@DIGEST, where DIGEST
// may be a prefix. Agent is needed only to tell apart agents' own skills of one name.
func SkillImpact(ctx context.Context, client *orchestrator.Client, skill, agent string, progress Progress) (Impact, error) {
	r, err := newReplay(client.Log(), progress)
	if err != nil {
		return Impact{}, err
	}
	defer r.close()
	t := &tracer{
		replay: r, agent: agent, usesIn: usesFinder(client.Log().Schema()), standings: map[string]Standing{}, affected: map[string]*Affected{},
		Impact: Impact{Versions: []library.VersionInfo{}, Changes: []Change{}, Jobs: []*Affected{}},
	}
	t.Name, t.digest, _ = strings.Cut(skill, "@")
	t.digest = strings.ToLower(t.digest)
	head, err := orchestrator.Call(ctx, client, api.ShowHead, api.None{})
	if err != nil {
		return Impact{}, err
	}
	unknown := t.resolve(ctx, client, head, agent)
	if unknown != nil && !problem.Is(unknown, problem.NotFound) {
		return Impact{}, unknown
	}
	if err := r.run(ctx, head.Frame, t.step, nil); err != nil {
		return Impact{}, err
	}
	if unknown != nil && len(t.Jobs) == 0 { // else it was a draft
		return Impact{}, unknown
	}
	for _, affected := range t.Jobs {
		job, err := r.Job(affected.ID)
		if err != nil {
			return Impact{}, err
		}
		affected.JobState = stateOf(job)
		if affected.Artifacts, err = artifactsOf(ctx, client.Store(), job, affected.written); err != nil {
			return Impact{}, err
		}
	}
	return t.Impact, nil
}

// usesFinder returns a function that gives the uses that an event records.
func usesFinder(schema *events.Schema) func(events.Event) []Use {
	find := skillsAndTools(schema)
	return func(e events.Event) (uses []Use) {
		if created, ok := e.Data.(*api.JobCreated); ok && created.Template.Digest != "" {
			uses = append(uses, Use{actOf(e), api.SkillUse{Name: created.Template.Plugin, Digest: created.Template.Digest}})
		}
		for _, use := range find(e) {
			uses = append(uses, Use{actOf(e), use})
		}
		return uses
	}
}

// skillsAndTools returns a function that gives the skills and the tools that an event names.
func skillsAndTools(schema *events.Schema) func(events.Event) []api.SkillUse {
	skills, tools := events.Finder[api.SkillUse](schema), events.Finder[api.ToolUse](schema)
	return func(e events.Event) []api.SkillUse {
		uses := skills(e)
		for _, tool := range tools(e) {
			uses = append(uses, api.SkillUse(tool))
		}
		return uses
	}
}

type tracer struct {
	Impact
	replay    *replay
	digest    string
	agent     string
	usesIn    func(events.Event) []Use
	standings map[string]Standing // everyone's, and those of agents that differ
	affected  map[string]*Affected
}

// resolve finds the skill's whole name and its versions, in the library as of head.
func (t *tracer) resolve(ctx context.Context, client *orchestrator.Client, head events.Head, agent string) error {
	lib, err := replayLibrary(ctx, client, head, nil)
	if err != nil {
		return err
	}
	versions, unknown := lib.Versions(agent, t.Name)
	if unknown != nil && !problem.Is(unknown, problem.NotFound) {
		return unknown
	} else if unknown == nil {
		t.Name = versions[0].Name
	}
	for _, owner := range lib.Agents() {
		if own, err := lib.Versions(owner.Name, t.Name); err == nil && agent == "" {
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

func (t *tracer) step(e events.Event) error {
	if err := t.replay.apply(e); err != nil {
		return err
	}
	if t.replay.LibrarySeq == e.Seq {
		t.noteChanges(e)
	}
	job := t.replay.Remembered(e.Job)
	for _, use := range t.usesIn(e) {
		if job == nil || use.Name != t.Name && !strings.HasPrefix(use.Name, t.Name+":") || !t.covers(job.Agent, use.Digest) {
			continue
		}
		if t.affected[e.Job] == nil {
			t.affected[e.Job] = &Affected{JobState: JobState{ID: e.Job}}
			t.Jobs = append(t.Jobs, t.affected[e.Job])
		}
		affected := t.affected[e.Job]
		affected.Uses, affected.since = append(affected.Uses, use), cmp.Or(affected.since, e.Seq)
	}
	if affected := t.affected[e.Job]; affected != nil && affected.since != 0 {
		affected.follow(job, e)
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
	for _, agent := range t.replay.agents() {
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
	lib := t.replay.Library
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
