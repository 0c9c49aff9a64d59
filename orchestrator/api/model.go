package api

import (
	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
)

// KindModel is the kind of a job that a model carries out with tools.
const KindModel = "model"

// Budget limits a job's use of its model, with that of its children.
type Budget = library.Budget

// Usage is what a job has spent on its model.
type Usage = library.Usage

// The sources of the layers that a job was given and did not write. That of a
// layer inherited from an earlier job goes on to name that job.
const (
	InputsLayer   = "inputs"
	HandoverLayer = "handed over"
)

// Limits on delegation.
const (
	MaxChildren = 8 // at once
	MaxDepth    = 2 // of children below a job that someone submitted
)

// The operations on a model's jobs.
var (
	ReadTrajectory = Op[TrajectoryRequest, []Entry]{"job.trajectory", Readers}
	RaiseBudget    = Op[Raise, Job]{"job.raise", Admins}
	GrantWeb       = Op[library.GrantWeb, *library.AgentDetail]{"agent.grant", Admins}
	// FindSkills is SearchSkills for a job's model.
	FindSkills = Op[library.SearchSkills, []library.Hit]{"work.search", Workers}
	ReportTurn = Op[TurnReport, TurnReply]{"work.turn", Workers}
)

// TrajectoryRequest asks for a job's entries after the first After.
type TrajectoryRequest struct {
	ID    string `json:"id"`
	After int    `json:"after,omitempty"`
}

// Raise sets the limits that Budget names, and lets a job that was parked at a
// limit go on.
type Raise struct {
	ID     string `json:"id"`
	Budget Budget `json:"budget"`
}

// Charter is what the core settled when it admitted a model's job.
type Charter struct {
	Gates  []Step `json:"checks,omitempty"` // the template's checks
	Parent string `json:"parent,omitempty"`
	Depth  int    `json:"depth,omitempty"`
	// Reflects means that a dream may add lessons, and not only review them.
	Reflects bool `json:"reflects,omitempty"`
}

// Talk is where a job's conversation with its model stands. Its size does not
// depend on the conversation's length.
type Talk struct {
	Head    events.Blob `json:"head,omitzero"` // the latest Link
	Entries int         `json:"entries,omitempty"`
	Heard   int         `json:"heard,omitempty"` // how many messages had come by the latest entry
	Budget  Budget      `json:"budget"`          // as raised
	Usage   Usage       `json:"usage"`           // with that of the children that have ended

	Skills  []SkillUse `json:"skills,omitempty"`  // admitted for this turn
	Tools   []ToolUse  `json:"tools,omitempty"`   // likewise
	Checked bool       `json:"checked,omitempty"` // the latest entry is the passing of the checks
	Outages int        `json:"outages,omitempty"` // in a row
	Faults  int        `json:"faults,omitempty"`  // failed calls
	Fault   *Fault     `json:"fault,omitempty"`   // the latest

	Children []string `json:"children,omitempty"` // those that it waits for
	Returned []string `json:"returned,omitempty"` // the same once they have ended, until the next entry
}
