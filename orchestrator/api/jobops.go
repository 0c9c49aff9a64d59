package api

import (
	"encoding/json"
	"time"
)

// The operations on jobs. Wherever one takes a job's id, a unique suffix will do.
var (
	SubmitJob  = Op[Request, Job]{"job.submit", Agents}
	SubmitJobs = Op[[]Request, []Submitted]{"job.submit_batch", Agents}
	// SubmitAndShow is SubmitJobs with each Job in the reply.
	SubmitAndShow = Op[[]Request, []Submitted]{"job.submit_and_show", Agents}
	// CheckJob refuses what SubmitJob would, before any input is uploaded.
	// It returns the job that the request's key already stands for, if any.
	CheckJob = Op[Request, JobID]{"job.check", Agents}

	ShowJob  = Op[ShowRequest, Job]{"job.show", Readers}
	WaitJob  = Op[WaitRequest, Job]{"job.wait", Readers}
	ListJobs = Op[ListRequest, []Job]{"job.list", Readers}
	// PageJobs is ListJobs in bounded time.
	PageJobs   = Op[ListRequest, Page]{"job.page", Readers}
	ReadInbox  = Op[InboxRequest, []Notice]{"job.inbox", Readers}
	ReadOutput = Op[OutputRequest, Output]{"job.output", Readers}
	ReadLayers = Op[JobAt, []Layer]{"job.layers", Readers}

	StopJob    = Op[JobID, Job]{"job.stop", Agents}
	StopJobs   = Op[Filter, Count]{"job.stop_all", Agents}
	RetryJob   = Op[JobID, Job]{"job.retry", Agents}
	SendJob    = Op[Message, Job]{"job.send", Agents}
	ReviewJob  = Op[Review, Job]{"job.review", Admins}
	RespawnJob = Op[Respawn, Job]{"job.respawn", Agents}
	ForkJob    = Op[Fork, Job]{"job.fork", Agents}
)

// MaxWait is the longest that the server holds a request that waits.
const MaxWait = 20 * time.Second

// MaxBatch is the most jobs in one batch or list.
const MaxBatch = 10_000

// JobID names a job.
type JobID struct {
	ID string `json:"id"`
}

// ShowRequest asks for a job. Brief leaves out what takes longest to read: the
// steps' output and receipts, the result and the artifacts.
type ShowRequest struct {
	ID    string `json:"id"`
	Brief bool   `json:"brief,omitempty"`
}

// JobAt names a job as it was just after event At, or as it is if At is zero.
type JobAt struct {
	ID string `json:"id"`
	At uint64 `json:"at,omitempty"`
}

// Submitted is what became of one request in a batch.
type Submitted struct {
	ID    string `json:"id,omitempty"`
	Job   *Job   `json:"job,omitempty"`
	Error *Error `json:"error,omitempty"`
}

// WaitRequest returns the job once it has settled, or, if Version is set, once
// it has moved past that version. After MaxWait it returns the job as it is.
type WaitRequest struct {
	ShowRequest
	Version int `json:"version,omitempty"`
}

// Filter selects the jobs that match all of its fields that are set.
type Filter struct {
	Agent  string `json:"agent,omitempty"`
	Status Status `json:"status,omitempty"`
	Skill  string `json:"skill,omitempty"` // NAME, or NAME@ and the start of a digest
}

// ListRequest asks for up to Limit jobs (default 50), newest first, that are
// older than the job Before.
type ListRequest struct {
	Filter
	Before string `json:"before,omitempty"`
	Brief  bool   `json:"brief,omitempty"` // as in ShowRequest
	Limit  int    `json:"limit,omitempty"`
}

// Page is some of a list. It is short of its limit, even empty, where matches lie
// far apart. Unless the list has ended, Next is the Before of the next page.
type Page struct {
	Jobs []Job  `json:"jobs"`
	Next string `json:"next,omitempty"`
}

// InboxRequest asks for up to Limit (default 50) of an agent's notices after
// Cursor, oldest first. With Wait, it waits up to MaxWait for the first.
type InboxRequest struct {
	Agent  string `json:"agent,omitempty"`
	Cursor uint64 `json:"cursor,omitempty"`
	Limit  int    `json:"limit,omitempty"`
	Wait   bool   `json:"wait,omitempty"`
}

// OutputRequest asks for a step's output from the given offsets. With Wait, it
// waits a few seconds for a running step to write more.
type OutputRequest struct {
	ID     string `json:"id"`
	Step   int    `json:"step"`
	Stdout int64  `json:"stdout,omitempty"`
	Stderr int64  `json:"stderr,omitempty"`
	// Run is when the run that is meant began; the default is the latest. One
	// that was lost with its worker has no output.
	Run  time.Time `json:"run,omitzero"`
	Wait bool      `json:"wait,omitempty"`
}

// Output is a piece of a step's output, at most OutputPiece bytes of each stream.
type Output struct {
	Stdout []byte `json:"stdout,omitempty"`
	Stderr []byte `json:"stderr,omitempty"`
	Done   bool   `json:"done,omitempty"` // this run will yield no more
	// The sizes are those of the whole streams so far.
	StdoutSize int64 `json:"stdout_size,omitempty"`
	StderrSize int64 `json:"stderr_size,omitempty"`
}

// OutputPiece lets both streams, in base64, fit in one NATS message.
const OutputPiece = 256 << 10

// OutputWait is how long a worker holds a request for output that is not there yet.
const OutputWait = 2 * time.Second

// Count is how many jobs an operation changed.
type Count struct {
	Jobs int `json:"jobs"`
}

// Message answers a job's question, or steers it.
type Message struct {
	ID   string `json:"id"`
	Text string `json:"text"`
	// Version, if set, is the job's when its question was shown. A job that has moved on refuses.
	Version int `json:"version,omitempty"`
}

// Review approves the call that a job waits on, with other Args if they are
// given, or rejects it with Text as the reason.
type Review struct {
	ID      string          `json:"id"`
	Approve bool            `json:"approve"`
	Args    json.RawMessage `json:"args,omitempty"`
	Text    string          `json:"text,omitempty"`
	// Version, if set, is the job's when its call was shown. A job that has moved on refuses.
	Version int `json:"version,omitempty"`
}

// Respawn continues the finished job ID, in its workspace, as the job NewID.
// What Task and Steps leave out is as it was.
type Respawn struct {
	ID    string `json:"id"`
	NewID string `json:"new_id,omitempty"`
	Task  string `json:"task,omitempty"`
	Steps []Step `json:"steps,omitempty"`
}

// Fork starts the job NewID from another's workspace at an event, to run the
// steps that were not done by then.
type Fork struct {
	JobAt
	NewID string `json:"new_id,omitempty"`
}
