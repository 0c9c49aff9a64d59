package projection

import (
	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// Observer is told of commits as they are applied. It runs on the commit path
// with the projection locked, so it must neither wait nor read the projection.
type Observer interface {
	// Noticed gets a job as an event that belongs in an inbox left it.
	Noticed(seq uint64, job *api.Record)
	Committed(*events.Frame)
}

// Observe adds an observer of all later commits.
func (p *Projection) Observe(o Observer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.observers = append(p.observers, o)
}

// Unsaved returns how many changes to jobs the index is behind.
func (p *Projection) Unsaved() int {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return len(p.unsaved.changes)
}

// Noticed returns the status of which an event tells its job's agent, or "".
func Noticed(e events.Event) api.Status {
	switch e.Data.(type) {
	case *api.JobSucceeded:
		return api.Succeeded
	case *api.JobFailed:
		return api.Failed
	case *api.JobStopped:
		return api.Stopped
	case *api.JobParked:
		return api.WaitingOnUser
	}
	return ""
}
