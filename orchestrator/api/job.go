package api

import (
	"encoding/json"
	"time"
)

// Job is a job as callers see it.
type Job struct {
	ID       string `json:"id"`
	Agent    string `json:"agent"`
	Kind     string `json:"kind"`
	Title    string `json:"title,omitempty"`
	Task     string `json:"task,omitempty"`
	Key      string `json:"key,omitempty"`
	Template string `json:"template,omitempty"`
	Schedule string `json:"schedule,omitempty"`
	Origin   string `json:"origin,omitempty"` // the job that it was respawned or forked from

	Status Status `json:"status"`
	// Why says what keeps an unfinished job from running.
	Why         string `json:"why,omitempty"`
	Attempt     int    `json:"attempt"`
	MaxAttempts int    `json:"max_attempts"`
	// Seq is the event that created the job.
	Seq uint64 `json:"seq"`
	// Version grows with each of the job's events.
	Version int `json:"version"`

	// A model's job has these. Entries counts those of its trajectory.
	Model   string `json:"model,omitempty"`
	Parent  string `json:"parent,omitempty"`
	Usage   Usage  `json:"usage,omitzero"`
	Budget  Budget `json:"budget,omitzero"`
	Entries int    `json:"entries,omitempty"`
	// OverBudget means that Question says which limit a person must raise.
	OverBudget bool `json:"over_budget,omitempty"`

	Question string    `json:"question,omitempty"`
	Approval *Approval `json:"approval,omitempty"`

	// Result is what a handler returned, a model's answer, or the output of the last step that is
	// no check. Of more than MaxResult bytes it is the end, and Truncated is set.
	Result    json.RawMessage `json:"result"`
	Truncated bool            `json:"result_truncated,omitempty"`
	Error     *Error          `json:"error"`
	StepCount int             `json:"step_count"`
	Steps     []JobStep       `json:"steps"` // those that have begun
	Artifacts []Artifact      `json:"artifacts"`
	Erased    bool            `json:"erased,omitempty"`

	CreatedAt  time.Time `json:"created_at"`
	StartedAt  time.Time `json:"started_at,omitzero"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// Approval is a call that waits for a person's verdict.
type Approval struct {
	Tool string          `json:"tool"`
	Args json.RawMessage `json:"args"`
}

// JobStep is the latest run of one step.
type JobStep struct {
	Number int      `json:"number"`
	Skill  string   `json:"skill"`
	Digest string   `json:"digest,omitempty"`
	Script string   `json:"script"`
	Args   []string `json:"args,omitempty"`
	Run    string   `json:"run,omitempty"`
	Ask    string   `json:"ask,omitempty"`
	Check  bool     `json:"check,omitempty"`

	// Status is the job's own while the step has not ended.
	Status   Status `json:"status"`
	ExitCode *int   `json:"exit_code"`
	Error    *Error `json:"error,omitempty"`
	// Stdout and Stderr are the last TailSize bytes. An answer is in Stdout.
	Stdout   string    `json:"stdout"`
	Stderr   string    `json:"stderr"`
	Receipt  *Receipt  `json:"receipt"`
	Rewrites []Rewrite `json:"rewrites,omitempty"`

	// Earlier has the runs of this step that failed before, in brief.
	Earlier []JobStep `json:"earlier,omitempty"`

	// Seq is the event at which the workspace is as this step left it.
	Seq        uint64    `json:"seq"`
	StartedAt  time.Time `json:"started_at"`
	FinishedAt time.Time `json:"finished_at,omitzero"`
}

// How much of a step's output a Job shows: in the step, and as the result.
const (
	TailSize  = 8 << 10
	MaxResult = 1 << 20
)

// Artifact is a file that a job hands back.
type Artifact struct {
	Path      string `json:"path"`
	Size      int64  `json:"size"`
	SHA256    string `json:"sha256"`
	MediaType string `json:"media_type"`
}

// Notice tells an agent that a job ended or asked something.
type Notice struct {
	Cursor uint64 `json:"cursor"`
	Status Status `json:"status"` // at that moment
	Job    Job    `json:"job"`    // as it is now
}
