// Package api is the language that all parts of Kraal share: what a job is, the
// events that change one, and every operation with its request, its response
// and the roles that may call it. It holds no state and decides nothing.
package api

import (
	"slices"

	"github.com/google/uuid"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
)

// Error is every refusal and failure: a code, a one-line message and a hint.
// Find it with errors.As.
type Error = problem.Error

// DefaultAgent owns the jobs that name no agent.
const DefaultAgent = library.DefaultAgent

// KindSteps is the kind of a job that runs scripts, commands and questions in
// order. Any other kind names a Go handler.
const KindSteps = "steps"

// Status is where a job stands.
type Status string

// The statuses. A job is queued again for a retry, and after it has waited.
const (
	Queued        Status = "queued"
	Running       Status = "running"
	Waiting       Status = "waiting" // for other jobs
	WaitingOnUser Status = "waiting_on_user"
	Succeeded     Status = "succeeded"
	Failed        Status = "failed"
	Stopped       Status = "stopped"
)

// Statuses lists every status, the unfinished ones first.
func Statuses() []Status {
	return []Status{Queued, Running, Waiting, WaitingOnUser, Succeeded, Failed, Stopped}
}

// Finished reports whether the job has ended.
func (s Status) Finished() bool { return s == Succeeded || s == Failed || s == Stopped }

// Settled reports whether nothing more will happen unless someone acts.
func (s Status) Settled() bool { return s.Finished() || s == WaitingOnUser }

// Phrase is the status as it follows a job's name in a sentence.
func (s Status) Phrase() string {
	switch s {
	case Succeeded, Failed:
		return "has " + string(s)
	case Stopped:
		return "was stopped"
	case WaitingOnUser:
		return "is waiting for a person"
	}
	return "is " + string(s)
}

// Validate refuses a word that is no status.
func (s Status) Validate() error {
	if !slices.Contains(Statuses(), s) {
		return problem.New(problem.Invalid, "%q is not a status", s).WithHint("use one of %v", Statuses())
	}
	return nil
}

// NewID returns a UUIDv7, so ids sort by the time at which they were made.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }

// ShortID returns the end of a job's id, which stands for it in commands.
func ShortID(id string) string { return id[max(0, len(id)-8):] }
