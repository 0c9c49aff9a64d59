package audit

import (
	"context"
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

// SkillImpact reads the whole log for what concerns NAME or NAME@DIGEST, where DIGEST
// may be a prefix. Agent is needed only to tell apart agents' own skills of one name.
func SkillImpact(ctx context.Context, client *orchestrator.Client, skill, agent string, progress Progress) (Impact, error) {
	log := client.Log()
	t := &tracer{
		schema: log.Schema(), agent: agent, usesIn: usesFinder(log.Schema()),
		library: library.NewState(), standings: map[string]Standing{}, jobs: map[string]*api.Record{}, affected: map[string]*Affected{},
		Impact: Impact{Versions: []library.VersionInfo{}, Changes: []Change{}, Jobs: []*Affected{}},
	}
	t.Name, t.digest, _ = strings.Cut(skill, "@")
	t.digest = strings.ToLower(t.digest)
	head, err := orchestrator.Call(ctx, client, api.ShowHead, api.None{})
	if err != nil {
		return Impact{}, err
	}
	unknown := t.resolve(ctx, client, head)
	if unknown != nil && !problem.Is(unknown, problem.NotFound) {
		return Impact{}, unknown
	}
	err = log.Scan(ctx, events.Head{}, head.Frame, func(f *events.Frame, _ events.Head) error {
		progress.Report("replaying", f.Number, head.Frame)
		return t.read(f)
	})
	if err != nil {
		return Impact{}, err
	}
	if unknown != nil && len(t.Jobs) == 0 { // else it was a draft
		return Impact{}, unknown
	}
	for _, affected := range t.Jobs {
		job := t.jobs[affected.ID]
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
