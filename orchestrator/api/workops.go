package api

import (
	"encoding/json"
	"time"

	"github.com/kraal/kraal/events"
)

// The operations of workers. A worker's name is its name as a caller.
var (
	// ClaimJobs waits up to PollWait for at least one job.
	ClaimJobs  = Op[Poll, []Assignment]{"work.claim", Workers}
	ReportJobs = Op[[]Report, []Reported]{"work.report", Workers}
	// RenewLeases takes the claims that the worker holds, and returns those of
	// them that it has lost.
	RenewLeases = Op[[]ClaimID, []ClaimID]{"work.renew", Workers}
	// ReleaseJobs queues again every job that the worker is running, and ends
	// its poll.
	ReleaseJobs = Op[Release, None]{"work.release", Workers}
)

const (
	// Lease is how long a claim lasts unless it is renewed. It outlasts the
	// election that follows the crash of a NATS node.
	Lease = 15 * time.Second
	// PollWait is how long the leader holds a poll for which it has no job.
	PollWait = 5 * time.Second
	// Grace is how long a job may go on after it was told to end.
	Grace = 5 * time.Second
)

// Poll asks for up to Max jobs that the worker can run.
type Poll struct {
	ID string `json:"id"` // the same until a reply has brought jobs
	// Number grows with each ID of one Series, which is a worker's life. It
	// exposes a late copy of a poll for which nobody waits any more.
	Series   string   `json:"series,omitempty"`
	Number   int64    `json:"number,omitempty"`
	Kinds    []string `json:"kinds"`
	Platform string   `json:"platform"`
	Max      int      `json:"max"`
}

// Assignment is a claimed job as it stands.
type Assignment struct {
	Job Claimed `json:"job"`
	// Library is the event that the worker's projection of the library must
	// have reached before it goes on.
	Library uint64 `json:"library,omitempty"`
	// Grants holds, by skill, what the running step's skills were granted.
	Grants map[string]Grant `json:"grants,omitempty"`
	// Error is why the step cannot have its secrets.
	Error *Error `json:"error,omitempty"`
}

// Claimed is a record without its four times. No worker needs them, and to write
// or to omit them takes as long as all the rest.
type Claimed struct {
	*Record
	CreatedAt  *None `json:"created_at,omitempty"`
	ReadyAt    *None `json:"ready_at,omitempty"`
	StartedAt  *None `json:"started_at,omitempty"`
	FinishedAt *None `json:"finished_at,omitempty"`
}

// Grant is the hosts that a skill may reach, and its secrets with their values.
type Grant struct {
	Hosts   []string          `json:"hosts,omitempty"`
	Secrets map[string]string `json:"secrets,omitempty"`
}

// ClaimID names one claim on one job.
type ClaimID struct {
	Job   string `json:"job"`
	Claim int    `json:"claim"`
}

// Report is a worker's news of one claim. Its parts are recorded together, in
// this order. Progress is the job's before the report, which exposes a resend.
type Report struct {
	ClaimID
	Progress   int              `json:"progress"`
	Checkpoint *JobCheckpointed `json:"checkpoint,omitempty"`
	Step       *StepFinished    `json:"step,omitempty"`
	End        *End             `json:"end,omitempty"`
}

// End is how a claim ends. The first of Error, Park and Requeue that is set
// decides it; with none, the job has succeeded.
type End struct {
	Error *Error `json:"error,omitempty"`
	Final bool   `json:"final,omitempty"` // no further attempt could do better

	Park *Question `json:"park,omitempty"`
	// Seen is how many of the job's messages cannot be the answer.
	Seen int `json:"seen,omitempty"`

	Requeue Cause    `json:"requeue,omitempty"` // Snooze, Shutdown or Lost
	Delay   Duration `json:"delay,omitempty"`
	Trouble *Error   `json:"trouble,omitempty"` // what kept the worker from its part

	Result events.Spill[json.RawMessage] `json:"result,omitzero"`
}

// Reported is the reply to one Report. Next is nil once the claim has ended.
type Reported struct {
	Next  *Assignment `json:"next,omitempty"`
	Error *Error      `json:"error,omitempty"`
}

// Release is the request of ReleaseJobs.
type Release struct {
	// Crashed means that an earlier process of this name left the jobs.
	Crashed bool `json:"crashed,omitempty"`
}

// WorkerSubjects matches all that is sent to workers.
const WorkerSubjects = "kraal.worker.>"

// RevokedSubject is where a worker hears, as a ClaimID, that it has lost a claim.
func RevokedSubject(worker string) string { return "kraal.worker." + token(worker) + ".revoked" }

// OutputSubject is where a worker answers an OutputRequest for a running step.
func OutputSubject(worker string) string { return "kraal.worker." + token(worker) + ".output" }
