package core

import (
	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// ApplyAlone returns the record that e makes of a job, which is nil before its
// first event, for a reader who sees no other job's events. Those would have told
// it that the jobs which it waited for have ended, so it takes that for granted.
func ApplyAlone(job *api.Record, e events.Event) (*api.Record, error) {
	if job != nil && len(job.Blockers) > 0 && !stalled(job) { // a stall ends by an event of its own
		job = new(*job)
		job.Blockers = nil
	}
	job, err := successor(job, e)
	if err != nil {
		return nil, problem.New(problem.Damaged, "event %d, %s, cannot be applied: %v", e.Seq, e.Type, err).WithHint("`kraal audit verify` checks the log")
	}
	return job, nil
}
