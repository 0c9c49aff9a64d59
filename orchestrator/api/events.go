package api

import (
	"encoding/json"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// The families of events.
const (
	JobFamily      events.Family = "job"
	LibraryFamily  events.Family = "library"
	ScheduleFamily events.Family = "schedule"
	AccessFamily   events.Family = "access"
)

// NewSchema returns the schema of every event in Kraal's log.
func NewSchema() *events.Schema {
	return events.NewSchema(map[events.Family][]events.Payload{
		JobFamily: {
			&JobCreated{}, &JobDue{}, &JobClaimed{}, &StepStarted{}, &StepFinished{}, &JobCheckpointed{},
			&JobParked{}, &JobMessaged{}, &Verdict{}, &JobRequeued{},
			&JobSucceeded{}, &JobFailed{}, &JobStopped{}, &JobRetried{}, &JobErased{},
			&TurnRecorded{}, &BudgetRaised{}, &JobDelegated{}, &JobStalled{}, &JobRejoined{},
		},
		ScheduleFamily: {&ScheduleSet{}, &ScheduleRemoved{}},
		AccessFamily:   accessPayloads(),
		LibraryFamily:  library.Payloads(),
	})
}

// JobCreated admits a job.
type JobCreated struct {
	Spec
	ReadyAt  time.Time `json:"ready_at,omitzero"`
	Blockers []string  `json:"blockers,omitempty"`
	Tick     Tick      `json:"tick,omitzero"`
}

// Tick is the moment of a schedule for which a job was made.
type Tick struct {
	Schedule string    `json:"schedule"`
	At       time.Time `json:"at"`
	Next     time.Time `json:"next,omitzero"`
}

// JobDue ends a job's delay, or hands it the next of the jobs that it waited
// for. The wait ends once it has them all.
type JobDue struct {
	Handover []Handover `json:"handover,omitempty"`
}

// Handover is the workspace of a job that another waited for.
type Handover struct {
	Job   string           `json:"job"`
	Packs []workspace.Pack `json:"packs,omitempty"`
}

// JobClaimed gives a job to a worker. Pins are the skill versions that the job
// keeps from now on.
type JobClaimed struct {
	Claim   int               `json:"claim"`
	Attempt int               `json:"attempt"`
	Worker  string            `json:"worker"`
	Poll    string            `json:"poll"`
	Pins    map[string]string `json:"pins,omitempty"`
}

// StepStarted lets a step begin, with skills that are enabled at this point.
type StepStarted struct {
	Step   int        `json:"step"`
	Skills []SkillUse `json:"skills,omitempty"`
}

// SkillUse is one version of a skill.
type SkillUse struct {
	Name   string `json:"name"`
	Digest string `json:"digest"`
}

// StepFinished is how a step ended, and what it changed.
type StepFinished struct {
	Step       int            `json:"step"`
	ExitCode   int            `json:"exit_code"`
	Error      *Error         `json:"error,omitempty"`
	Stdout     events.Blob    `json:"stdout,omitzero"`
	Stderr     events.Blob    `json:"stderr,omitzero"`
	Checkpoint workspace.Pack `json:"checkpoint,omitzero"`
	// Report holds the receipt, unless the step ran nothing.
	Report events.Spill[*RunReport] `json:"report,omitzero"`
}

// RunReport is how a script was run.
type RunReport struct {
	Receipt  Receipt   `json:"receipt"`
	Rewrites []Rewrite `json:"rewrites,omitempty"`
}

// Receipt records how a run was confined.
type Receipt struct {
	Tier        string           `json:"tier"`
	Interpreter string           `json:"interpreter,omitempty"`
	Limits      map[string]Bound `json:"limits,omitempty"`
	Exceeded    string           `json:"exceeded,omitempty"` // the limit that ended the run
	Allowed     []string         `json:"allowed,omitempty"`  // hosts that it reached
	Denied      []string         `json:"denied,omitempty"`   // hosts that it was refused
}

// Bound is a limit, which was either enforced exactly or polled.
type Bound struct {
	Value  string `json:"value"`
	Polled bool   `json:"polled,omitempty"`
}

// Rewrite is an argument that Kraal replaced with a path.
type Rewrite struct {
	Index int    `json:"index"`
	From  string `json:"from"`
	To    string `json:"to"`
}

// JobCheckpointed saves a workspace or a handler's state outside a step.
type JobCheckpointed struct {
	Checkpoint workspace.Pack                `json:"checkpoint,omitzero"`
	Source     string                        `json:"source"`
	State      events.Spill[json.RawMessage] `json:"state,omitzero"`
}

// JobParked frees a job's slot until a person responds.
type JobParked struct {
	Question Question `json:"question"`
}

// Question is what a parked job waits for: an answer to Text, or a verdict on
// calling Tool with Args, or the raising of the Budget that Text describes.
type Question struct {
	Budget bool                          `json:"budget,omitempty"`
	Text   events.Spill[string]          `json:"text,omitzero"`
	Tool   string                        `json:"tool,omitempty"`
	Args   events.Spill[json.RawMessage] `json:"args,omitzero"`
}

// JobMessaged sends a job text. It queues a job that waits for an answer.
type JobMessaged struct {
	Text events.Spill[string] `json:"text"`
}

// Verdict approves or rejects the call that a job waits on, and queues the job.
type Verdict struct {
	Approved bool                          `json:"approved"`
	Tool     string                        `json:"tool"`
	Args     events.Spill[json.RawMessage] `json:"args,omitzero"` // as approved
	Text     events.Spill[string]          `json:"text,omitzero"` // why not
}

// JobRequeued ends a claim and queues the job again.
type JobRequeued struct {
	Cause   Cause     `json:"cause"`
	Error   *Error    `json:"error,omitempty"`
	ReadyAt time.Time `json:"ready_at,omitzero"`
}

// Cause is why a job was queued again. Only Retry spends an attempt.
type Cause string

// The causes.
const (
	Retry     Cause = "retry"
	Snooze    Cause = "snooze"
	Answered  Cause = "answered" // before it could park
	Shutdown  Cause = "shutdown"
	ModelDown Cause = "model_down"
	Lost      Cause = "lost" // the worker vanished, or could not do its part
)

// JobSucceeded ends a job well.
type JobSucceeded struct {
	Result events.Spill[json.RawMessage] `json:"result,omitzero"`
}

// JobFailed ends a job badly.
type JobFailed struct {
	Error *Error `json:"error"`
}

// JobStopped ends a job at someone's request.
type JobStopped struct{}

// JobRetried queues a failed or stopped job again, with fresh attempts and no
// pinned versions. Blockers are as in JobCreated.
type JobRetried struct {
	Blockers []string `json:"blockers,omitempty"`
}

// JobErased gives up a finished job's files and output.
type JobErased struct{}

// EventType implements events.Payload, as do the methods below.
func (*JobCreated) EventType() string      { return "job.created" }
func (*JobDue) EventType() string          { return "job.due" }
func (*JobClaimed) EventType() string      { return "job.claimed" }
func (*StepStarted) EventType() string     { return "job.step_started" }
func (*StepFinished) EventType() string    { return "job.step_finished" }
func (*JobCheckpointed) EventType() string { return "job.checkpointed" }
func (*JobParked) EventType() string       { return "job.parked" }
func (*JobMessaged) EventType() string     { return "job.messaged" }
func (*Verdict) EventType() string         { return "job.reviewed" }
func (*JobRequeued) EventType() string     { return "job.requeued" }
func (*JobSucceeded) EventType() string    { return "job.succeeded" }
func (*JobFailed) EventType() string       { return "job.failed" }
func (*JobStopped) EventType() string      { return "job.stopped" }
func (*JobRetried) EventType() string      { return "job.retried" }
func (*JobErased) EventType() string       { return "job.erased" }
func (*ScheduleSet) EventType() string     { return "schedule.set" }
func (*ScheduleRemoved) EventType() string { return "schedule.removed" }
