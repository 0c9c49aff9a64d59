package api

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// Spec is what a job was admitted to do. It never changes.
type Spec struct {
	Agent string `json:"agent"`
	Kind  string `json:"kind"`
	Title string `json:"title,omitempty"`
	Key   string `json:"key,omitempty"`
	// Fingerprint tells whether a later request with this Key is the same one.
	Fingerprint string `json:"fingerprint,omitempty"`

	Task events.Spill[string]          `json:"task,omitzero"`
	Args events.Spill[json.RawMessage] `json:"args,omitzero"`
	// The job's own Steps run first, then the Workflow that its template adds,
	// of which the last Checks are checks.
	Steps    events.Spill[[]Step] `json:"steps,omitzero"`
	Workflow []Step               `json:"workflow,omitempty"`
	Checks   int                  `json:"checks,omitempty"`
	// Plan has the skills of each of those steps, by their full names, so that
	// the rules can be applied without reading a blob.
	Plan      [][]string       `json:"plan,omitempty"`
	Draft     *library.Version `json:"draft,omitempty"`
	Platforms []string         `json:"platforms,omitempty"` // empty: any

	Charter *Charter `json:"charter,omitempty"` // of a job that has a trajectory

	Template Template `json:"template,omitzero"`
	Base     []Layer  `json:"base,omitempty"` // inputs, or an earlier job's workspace
	Origin   Origin   `json:"origin,omitzero"`
	After    []string `json:"after,omitempty"`

	Policy
	// Refused marks the stand-in for a job that a schedule or the intake could not make.
	Refused bool `json:"refused,omitempty"`
}

// Template is the version of a plugin whose workspace template a job copies.
type Template struct {
	Plugin string         `json:"plugin"`
	Digest string         `json:"digest,omitempty"`
	Pack   workspace.Pack `json:"pack,omitzero"`
}

// Origin is the job that another continues.
type Origin struct {
	Job  string `json:"job"`
	Fork bool   `json:"fork,omitempty"` // it keeps that job's steps
	Skip int    `json:"skip,omitempty"` // of which so many were done
	Runs int    `json:"runs,omitempty"` // folders under runs/ that earlier jobs have used
}

// Layer is one pack of a workspace, and where it came from.
type Layer struct {
	workspace.Pack
	Source string `json:"source"`        // "template", "inputs", "step 2", ...
	Seq    uint64 `json:"seq,omitempty"` // the event that recorded it
}

// Packs returns the layers' packs.
func Packs(layers []Layer) []workspace.Pack {
	packs := make([]workspace.Pack, len(layers))
	for i, layer := range layers {
		packs[i] = layer.Pack
	}
	return packs
}

// Record is all that a job's events add up to. Records are shared, so nothing
// changes one: the next event makes a new one.
type Record struct {
	ID string `json:"id"`
	*Spec
	Status Status `json:"status"`
	Count  int    `json:"count"` // of its events
	Seq    uint64 `json:"seq"`   // of its first

	CreatedAt  time.Time `json:"created_at"`
	ReadyAt    time.Time `json:"ready_at,omitzero"` // while it is delayed
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`

	Schedule string     `json:"schedule,omitempty"`
	Blockers []string   `json:"blockers,omitempty"` // the jobs that it still waits for
	Handover []Handover `json:"handover,omitempty"`

	Claim    Claim    `json:"claim,omitzero"` // the latest
	Attempt  int      `json:"attempt,omitempty"`
	Earlier  int      `json:"earlier,omitempty"`  // attempts before it was last retried by hand
	Failures int      `json:"failures,omitempty"` // attempts spent since
	Lost     int      `json:"lost,omitempty"`     // claims whose worker vanished
	Spent    Duration `json:"spent,omitempty"`    // this attempt's running time, up to Claim.Since

	Pins        map[string]string             `json:"pins,omitempty"`        // skill name to digest
	Runs        []Run                         `json:"runs,omitempty"`        // the latest of each step that has begun
	FailedRuns  []Run                         `json:"failed_runs,omitempty"` // the latest of those that a later run replaced
	Checkpoints []Layer                       `json:"checkpoints,omitempty"`
	Saves       int                           `json:"saves,omitempty"` // checkpoints outside steps
	State       events.Spill[json.RawMessage] `json:"state,omitzero"`  // where a handler resumes

	Talk      *Talk    `json:"talk,omitempty"`      // set if Charter is
	Offspring []string `json:"offspring,omitempty"` // every child that it has had

	Question *Question              `json:"question,omitempty"`
	Messages []events.Spill[string] `json:"messages,omitempty"`
	Verdicts []*Verdict             `json:"verdicts,omitempty"`

	Result events.Spill[json.RawMessage] `json:"result,omitzero"`
	Error  *Error                        `json:"error,omitempty"`
	Erased bool                          `json:"erased,omitempty"`
}

// Claim is one worker's right to run a job. Numbers grow, and only the latest
// claim's reports count.
type Claim struct {
	Number int    `json:"number"`
	Worker string `json:"worker"`
	Poll   string `json:"poll"`
	// Since is the time of the claim or of its last checkpoint. Work after it
	// is done again if the worker is lost, and is then not counted as Spent.
	Since time.Time `json:"since"`
	// Revoked means that the claim was ended by something other than its report.
	Revoked bool `json:"revoked,omitempty"`
}

// Run is one run of a step.
type Run struct {
	StepFinished
	Skills     []SkillUse `json:"skills,omitempty"`
	Seq        uint64     `json:"seq"` // of its latest event
	StartedAt  time.Time  `json:"started_at"`
	FinishedAt time.Time  `json:"finished_at,omitzero"`
}

// Open reports whether the run has begun and no end is recorded.
func (r Run) Open() bool { return r.FinishedAt.IsZero() }

// Done reports whether the run succeeded.
func (r Run) Done() bool { return !r.Open() && r.Error == nil }

// LastRun returns the run of the furthest step that has begun.
func (r *Record) LastRun() (Run, bool) {
	if len(r.Runs) == 0 {
		return Run{}, false
	}
	return r.Runs[len(r.Runs)-1], true
}

// NextStep returns the number, from 1, of the first step that is not done.
func (r *Record) NextStep() int {
	last, begun := r.LastRun()
	switch {
	case !begun:
		return r.Origin.Skip + 1
	case last.Done():
		return last.Step + 1
	}
	return last.Step
}

// Progress grows with each step and checkpoint that a worker reports.
func (r *Record) Progress() int { return r.NextStep() + r.Saves }

// TimedOut is the failure of an attempt that passes the job's time limit.
func (r *Record) TimedOut() *Error {
	return problem.New(problem.Limit, "the job ran past its time limit of %s", r.Timeout).
		WithHint("raise it with --timeout, or timeout in the job file")
}

// Workspace returns the layers from which the job would go on.
func (r *Record) Workspace() []Layer {
	var layers []Layer
	if r.Template.Pack.Size > 0 {
		layers = append(layers, Layer{Pack: r.Template.Pack, Source: "template"})
	}
	return append(append(layers, r.Base...), r.Checkpoints...)
}

// Files returns the layers that people see: the workspace, and on top of it what
// a failed step left behind, from which no attempt ever starts.
func (r *Record) Files() []Layer {
	layers := r.Workspace()
	if last, _ := r.LastRun(); last.Error != nil && last.Checkpoint.Size > 0 {
		layers = append(layers, Layer{Pack: last.Checkpoint, Source: fmt.Sprintf("step %d (failed)", last.Step), Seq: last.Seq})
	}
	return layers
}
