package sweep

import (
	"maps"
	"sync"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

// Pauses are the backups during which nothing may be freed. They live only in
// the leader's memory, so each holds only within the epoch in which it began.
// The zero Pauses are none.
type Pauses struct {
	mu     sync.Mutex
	pauses map[string]pause
}

type pause struct {
	epoch uint64
	until time.Time
}

// Begin starts a pause. No sweep may be under way.
func (p *Pauses) Begin(id string, epoch uint64, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.pauses == nil {
		p.pauses = map[string]pause{}
	}
	p.pauses[id] = pause{epoch, now.Add(api.BackupLease)}
}

// Renew extends a pause, and reports whether it is unbroken. One that has run out
// is, for as long as no sweep has found it so.
func (p *Pauses) Renew(id string, epoch uint64, now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if old, ok := p.pauses[id]; !ok || old.epoch != epoch {
		return false
	}
	p.pauses[id] = pause{epoch, now.Add(api.BackupLease)}
	return true
}

// End ends a pause.
func (p *Pauses) End(id string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.pauses, id)
}

// InForce breaks the pauses that have run out, and reports whether any is left.
func (p *Pauses) InForce(now time.Time) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.pauses, func(_ string, old pause) bool { return now.After(old.until) })
	return len(p.pauses) > 0
}
