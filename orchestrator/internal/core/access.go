package core

import (
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Access is what the events of the access family add up to.
type Access struct {
	Tokens map[string]api.TokenCreated `json:"tokens,omitempty"` // by id, revoked ones too
	// Enabled and Settings are what operators chose, by extension.
	Enabled  map[string]bool                               `json:"enabled,omitempty"`
	Settings map[string]map[string]api.ExtensionConfigured `json:"settings,omitempty"`
}

// apply reports whether e is of that family.
func (a *Access) apply(e events.Event) bool {
	switch data := e.Data.(type) {
	case *api.SecretSet, *api.SecretRemoved: // only auditors need them
	case *api.TokenCreated:
		a.Tokens = with(a.Tokens, data.ID, *data)
	case *api.TokenRevoked:
		token := a.Tokens[data.ID]
		token.RevokedAt = e.Time
		a.Tokens = with(a.Tokens, data.ID, token)
	case *api.ExtensionSwitched:
		a.Enabled = with(a.Enabled, data.ID, data.Enabled)
	case *api.ExtensionConfigured:
		a.Settings = with(a.Settings, data.ID, with(a.Settings[data.ID], data.Key, *data))
		if data.Value == "" && data.Secret == "" {
			delete(a.Settings[data.ID], data.Key)
		}
	default:
		return false
	}
	return true
}

// Note records a change that no state can contradict.
type Note struct{ events.Payload }

func (c Note) decide(d *decider) error {
	d.emit(c.Payload)
	return nil
}

// CreateToken admits a token, given all of it but its times.
type CreateToken struct {
	api.TokenCreated
	Lifetime time.Duration
}

func (c CreateToken) decide(d *decider) error {
	if earlier, ok := d.Access.Tokens[c.ID]; ok {
		if earlier.Digest != c.Digest || !earlier.RevokedAt.IsZero() {
			return problem.New(problem.Conflict, "this request has made a token before").WithHint("send it with a new request id")
		}
		return nil
	}
	if c.CreatedAt = d.now; c.Lifetime > 0 {
		c.ExpiresAt = d.now.Add(c.Lifetime)
	}
	d.emit(&c.TokenCreated)
	return nil
}

// RevokeToken ends a token, unless it has been revoked.
type RevokeToken struct{ ID string }

func (c RevokeToken) decide(d *decider) error {
	token, ok := d.Access.Tokens[c.ID]
	if !ok {
		return problem.New(problem.NotFound, "there is no token with that id").WithHint("`kraal token list` shows the ids")
	}
	if token.RevokedAt.IsZero() {
		d.emit(&api.TokenRevoked{ID: c.ID})
	}
	return nil
}
