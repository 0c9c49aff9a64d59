package core

import (
	"fmt"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

// Why says which rule keeps a job from running, or "" if none does.
func (s *State) Why(job *api.Record, rules Rules) string {
	gate := s.queue.gates[pair{job.Agent, job.ConcurrencyKey}]
	switch {
	case stalled(job):
		return "it has used its share of the budget of job " + api.ShortID(job.Charter.Parent)
	case len(job.Blockers) == 1:
		return "it waits for job " + api.ShortID(job.Blockers[0])
	case len(job.Blockers) > 1:
		return fmt.Sprintf("it waits for job %s and %d more", api.ShortID(job.Blockers[0]), len(job.Blockers)-1)
	case !job.ReadyAt.IsZero() && job.Talk != nil && job.Talk.Outages > 0 && job.Error != nil:
		return job.Error.Message + "; it tries again at " + job.ReadyAt.Format(time.RFC3339)
	case !job.ReadyAt.IsZero():
		return "it is delayed until " + job.ReadyAt.Format(time.RFC3339)
	case job.Status != api.Queued:
		return ""
	case s.queue.running[job.Agent] >= rules.runningLimit(job.Agent):
		return fmt.Sprintf("the agent %s is at its limit of %d running jobs", job.Agent, rules.runningLimit(job.Agent))
	case gate != nil && gate.running >= job.ConcurrencyLimit:
		return fmt.Sprintf("the concurrency key %q is at its limit of %d running jobs", job.ConcurrencyKey, job.ConcurrencyLimit)
	}
	return ""
}

// Offers reports whether a worker with these kinds would be given a job.
func (s *State) Offers(kinds []string, platform string) bool {
	return s.queue.next(kinds, platform, Rules{}) != nil
}
