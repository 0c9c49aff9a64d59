package core

import (
	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// Access is what the events of the access family add up to.
type Access struct{}

// apply reports whether e is of that family.
func (a *Access) apply(e events.Event) bool {
	switch e.Data.(type) {
	case *api.SecretSet, *api.SecretRemoved: // only auditors need them
		return true
	}
	return false
}

// Note records a change to something that is kept outside the log.
type Note struct{ events.Payload }

func (c Note) decide(d *decider) error {
	d.emit(c.Payload)
	return nil
}
