package audit

import (
	"context"
	"slices"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// Provenance is what went into one job's artifacts. Behind an artifact stand the
// inputs, and all else whose event is no later than its own.
type Provenance struct {
	Job JobState `json:"job"`
	// Template is a plugin and its version.
	Template *api.SkillUse `json:"template"`
	Origin   string        `json:"origin,omitempty"`   // the job whose workspace it began with
	After    []string      `json:"after,omitempty"`    // the jobs whose artifacts it was given
	Children []string      `json:"children,omitempty"` // the jobs to which its model delegated

	Inputs    []api.Artifact `json:"inputs"`
	Skills    []Use          `json:"skills"`
	Lessons   []Taught       `json:"lessons"`
	Receipts  []Receipt      `json:"receipts"`
	Approvals []Approval     `json:"approvals"`
	Artifacts []Artifact     `json:"artifacts"`
}

// Taught is a lesson, and the first use of its skill at which it was live.
type Taught struct {
	Seq uint64 `json:"seq"`
	library.Lesson
}

// Receipt is how one run was confined.
type Receipt struct {
	Seq uint64 `json:"seq"`
	api.Receipt
}

// Approval is a verdict on a call, or a message, such as a question's answer.
type Approval struct {
	Act
	Tool     string `json:"tool,omitempty"`
	Approved *bool  `json:"approved,omitempty"`
	Args     string `json:"args,omitempty"` // JSON
	Text     string `json:"text,omitempty"`
}

// Artifact is a file that a job hands back, and the event that recorded its content.
type Artifact struct {
	api.Artifact
	Seq    uint64 `json:"seq"`
	Source string `json:"source"` // such as "step 2"
}

// JobProvenance traces one job, from the index and the library's events. Of an
// erased job it gives what the log itself holds.
func JobProvenance(ctx context.Context, client *orchestrator.Client, id string) (Provenance, error) {
	h, err := readHistory(ctx, client, id)
	if err != nil {
		return Provenance{}, err
	}
	job, store := h.job, client.Store()
	p := Provenance{
		Job: stateOf(job), Origin: job.Origin.Job, After: job.After,
		Inputs: []api.Artifact{}, Skills: []Use{}, Receipts: []Receipt{}, Approvals: []Approval{},
	}
	content := &loader{ctx: ctx, store: store, erased: job.Erased}
	usesIn, reportsIn := usesFinder(client.Log().Schema()), events.Finder[events.Spill[*api.RunReport]](client.Log().Schema())
	for _, e := range h.events {
		switch data := e.Data.(type) {
		case *api.JobCreated:
			if uses := usesIn(e); len(uses) > 0 {
				p.Template = &uses[0].SkillUse
			}
			continue
		case *api.Verdict:
			p.Approvals = append(p.Approvals, Approval{actOf(e), data.Tool, &data.Approved, string(load(content, data.Args)), load(content, data.Text)})
		case *api.JobDelegated:
			p.Children = append(p.Children, data.Children...)
		case *api.JobMessaged:
			p.Approvals = append(p.Approvals, Approval{Act: actOf(e), Text: load(content, data.Text)})
		}
		p.Skills = append(p.Skills, usesIn(e)...)
		for _, spill := range reportsIn(e) {
			if report := load(content, spill); report != nil {
				p.Receipts = append(p.Receipts, Receipt{e.Seq, report.Receipt})
			}
		}
	}
	if content.err != nil {
		return p, content.err
	}
	if p.Lessons, err = lessonsOf(ctx, client, h, p.Skills); err != nil {
		return p, err
	}
	if !job.Erased {
		given := job.Base
		if len(job.Handover) > 0 && len(job.Checkpoints) > 0 { // the first is what was handed over
			given = append(slices.Clip(given), job.Checkpoints[0])
		}
		inputs, err := workspace.Load(ctx, store, api.Packs(given)...)
		if err != nil {
			return p, err
		}
		for _, e := range inputs.Entries() {
			if e.Kind == workspace.File {
				p.Inputs = append(p.Inputs, fileOf(e))
			}
		}
	}
	p.Artifacts, err = artifactsOf(ctx, store, job, slices.DeleteFunc(job.Files(), func(l api.Layer) bool { return l.Seq == 0 }))
	return p, err
}

// loader reads spilled values unless they are erased, and keeps the first error.
type loader struct {
	ctx    context.Context
	store  events.Store
	erased bool
	err    error
}

func load[T any](l *loader, spill events.Spill[T]) T {
	value := spill.Value
	if l.err == nil && !l.erased {
		value, l.err = spill.Load(l.ctx, l.store)
	}
	return value
}

// lessonsOf returns the lessons that were live for a job's agent at its uses of skills.
func lessonsOf(ctx context.Context, client *orchestrator.Client, h history, uses []Use) ([]Taught, error) {
	taught, seen := []Taught{}, map[string]bool{}
	if len(uses) == 0 {
		return taught, nil
	}
	upTo := func(lib *library.State, seq uint64) {
		for ; len(uses) > 0 && uses[0].Seq < seq; uses = uses[1:] {
			if draft := h.job.Draft; draft != nil && uses[0].SkillUse == (api.SkillUse{Name: draft.Name, Digest: draft.Digest}) {
				continue
			}
			lessons, _ := lib.Lessons(h.job.Agent, uses[0].Name) // a template has none
			for _, lesson := range lessons {
				if lesson.RetiredReason == "" && !seen[lesson.ID] {
					seen[lesson.ID], taught = true, append(taught, Taught{uses[0].Seq, lesson})
				}
			}
		}
	}
	lib, err := replayLibrary(ctx, client, h.head, func(lib *library.State, e events.Event) { upTo(lib, e.Seq) })
	upTo(lib, h.head.Events+1)
	return taught, err
}

// artifactsOf returns the artifacts in some of a job's layers, but for those that
// it inherited. An erased job has none.
func artifactsOf(ctx context.Context, store events.Store, job *api.Record, layers []api.Layer) ([]Artifact, error) {
	artifacts := []Artifact{}
	if job.Erased {
		return artifacts, nil
	}
	tree, err := workspace.Load(ctx, store, api.Packs(layers)...)
	if err != nil {
		return nil, err
	}
	for _, e := range tree.Artifacts() {
		if layer := layers[e.Layer]; layer.Seq > job.Seq {
			artifacts = append(artifacts, Artifact{fileOf(e), layer.Seq, layer.Source})
		}
	}
	return artifacts, nil
}

func fileOf(e workspace.Entry) api.Artifact {
	return api.Artifact{Path: e.Path, Size: e.Size, SHA256: e.SHA256, MediaType: e.MediaType}
}
