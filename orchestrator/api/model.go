package api

import (
	"context"
	"encoding/json"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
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

// EntryKind is what an entry of a trajectory records.
type EntryKind string

// The kinds of entry.
const (
	TaskEntry    EntryKind = "task"
	MessageEntry EntryKind = "message" // from a person
	ReplyEntry   EntryKind = "reply"   // from the model
	ResultEntry  EntryKind = "result"  // of one call
	CheckEntry   EntryKind = "check"   // the outcome of the template's checks
	NoteEntry    EntryKind = "note"    // from Kraal to the model
	SummaryEntry EntryKind = "summary" // which stands in for all before it
)

// Entry is one step of a trajectory: only what was new at that point.
type Entry struct {
	Number int       `json:"number"` // from 1
	Time   time.Time `json:"time"`
	Kind   EntryKind `json:"kind"`
	Text   string    `json:"text"`

	Calls []ToolCall `json:"calls,omitempty"`
	Usage Usage      `json:"usage,omitzero"`

	Tool    string   `json:"tool,omitempty"`
	Call    string   `json:"call,omitempty"` // the ID that a result answers
	Failed  bool     `json:"failed,omitempty"`
	Receipt *Receipt `json:"receipt,omitempty"`
	Sources []Source `json:"sources,omitempty"` // that it brought into the workspace
}

// ToolCall is a model's request to use a tool. Args is what the model wrote.
type ToolCall struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	Args string `json:"args"`
}

// Source is a file that came from outside the job: an input, or a fetched page.
type Source struct {
	Path   string `json:"path"`
	SHA256 string `json:"sha256"`
	URL    string `json:"url,omitempty"`
}

// Link is an entry as it is stored, in a blob that names the one before.
type Link struct {
	Entry
	Native   json.RawMessage `json:"native,omitempty"` // as in extension.Message
	Previous events.Blob     `json:"previous,omitzero"`
}

// Trajectory yields links from head backwards, until visit returns false.
func Trajectory(ctx context.Context, store events.Store, head events.Blob, visit func(Link) bool) error {
	for head.Size > 0 {
		link, err := events.Spill[Link]{Blob: head}.Load(ctx, store)
		if err != nil || !visit(link) {
			return err
		}
		head = link.Previous
	}
	return nil
}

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
