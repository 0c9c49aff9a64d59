package api

import (
	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/workspace"
)

// TurnReport is a worker's news of a conversation. With none of Turn, Outage
// and Delegate, it only asks how the job stands.
type TurnReport struct {
	ClaimID
	Progress int `json:"progress"` // as in Report

	Turn *TurnRecorded `json:"turn,omitempty"`
	// Uses names the skills that the calls of a reply need. The core admits them.
	Uses []string `json:"uses,omitempty"`
	// Tools names the tools among those calls that lie in no skill's folder.
	Tools []string `json:"tools,omitempty"`
	// Next means that a call of the model is to follow, if the budget allows.
	Next bool `json:"next,omitempty"`
	// Fail ends the job, in the same decision that records Turn.
	Fail *Error `json:"fail,omitempty"`

	Outage   *Outage     `json:"outage,omitempty"`
	Delegate *Delegation `json:"delegate,omitempty"`
}

// TurnReply is how a job stands after a TurnReport.
type TurnReply struct {
	// Next is nil once the claim has ended. Its job lacks the checkpoints and
	// offspring, so that a reply does not grow with the job's age.
	Next     *Assignment `json:"next,omitempty"`
	Returned []*Record   `json:"returned,omitempty"` // as in Talk
}

// Outage is a call of the model that may succeed later.
type Outage struct {
	Error *Error   `json:"error"`
	Wait  Duration `json:"wait,omitempty"` // at least
}

// Delegation starts a child for each task, on a copy of the job's files.
type Delegation struct {
	Children []Child        `json:"children"`
	Files    workspace.Pack `json:"files,omitzero"`
}

// Child is one delegated task.
type Child struct {
	ID   string               `json:"id"`
	Task events.Spill[string] `json:"task"`
}

// TurnRecorded adds an entry to a trajectory, together with its checkpoint.
type TurnRecorded struct {
	JobCheckpointed
	Kind   EntryKind   `json:"kind"`
	Link   events.Blob `json:"link"`
	Usage  Usage       `json:"usage,omitzero"`
	Skills []SkillUse  `json:"skills,omitempty"` // admitted for a reply's calls
	Tools  []ToolUse   `json:"tools,omitempty"`  // likewise
	Failed bool        `json:"failed,omitempty"`
	Fault  *Fault      `json:"fault,omitempty"`
	// Report holds the receipt of the command, if any, that the entry is the result of.
	Report events.Spill[*RunReport] `json:"report,omitzero"`
}

// ToolUse is one version of a tool that lies in no skill's folder. The digest is
// its package's.
type ToolUse SkillUse

// Fault is why a skill's script failed.
type Fault struct {
	Skill  string   `json:"skill"`
	Error  *Error   `json:"error"`
	Denied []string `json:"denied,omitempty"` // as in Receipt
}

// BudgetRaised replaces a job's budget. A job that was parked or stalled at a limit goes on.
type BudgetRaised struct {
	Budget Budget `json:"budget"`
}

// JobDelegated frees a job's slot until its children have ended.
type JobDelegated struct {
	Children []string `json:"children"`
}

// JobStalled frees the slot of a child that has used its share of the budget,
// until its parent gives it more.
type JobStalled struct{}

// JobRejoined queues a job whose children have ended, and charges it their usage.
type JobRejoined struct {
	Usage Usage `json:"usage"`
}

// EventType implements events.Payload, as do the methods below.
func (*TurnRecorded) EventType() string { return "job.turn" }
func (*BudgetRaised) EventType() string { return "job.budget_raised" }
func (*JobDelegated) EventType() string { return "job.delegated" }
func (*JobStalled) EventType() string   { return "job.stalled" }
func (*JobRejoined) EventType() string  { return "job.rejoined" }
