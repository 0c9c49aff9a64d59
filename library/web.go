package library

import (
	"slices"
	"time"

	"github.com/kraal/kraal/events"
)

// Web is an agent's leave for its models to fetch pages and to search. Its
// scripts and commands get nothing by it. Hosts are as in Access.
type Web struct {
	Allow []string `json:"allow,omitempty"` // if empty, every public host
	Deny  []string `json:"deny,omitempty"`  // beats Allow
}

// GrantWeb replaces an agent's web access. A nil Web takes it away.
type GrantWeb struct {
	Agent string `json:"agent"`
	Web   *Web   `json:"web"`
}

// Decide implements Command.
func (c GrantWeb) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	if err := ValidateAgent(c.Agent); err != nil {
		return nil, err
	}
	profile := s.settingsOf(c.Agent).Profile
	was := profile.Web
	if profile.Web = nil; c.Web != nil {
		allow, err := Access{Hosts: c.Web.Allow}.canonical()
		if err != nil {
			return nil, err
		}
		deny, err := Access{Hosts: c.Web.Deny}.canonical()
		if err != nil {
			return nil, err
		}
		profile.Web = &Web{allow.Hosts, deny.Hosts}
	}
	if now := profile.Web; now == was || now != nil && was != nil && slices.Equal(now.Allow, was.Allow) && slices.Equal(now.Deny, was.Deny) {
		return nil, nil
	}
	return []events.Payload{&AgentChanged{Agent: c.Agent, Profile: profile}}, nil
}
