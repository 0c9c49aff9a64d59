package api

import "github.com/kraal/kraal/events"

// The operations on secrets. None of them returns a value.
var (
	SetSecret    = Op[Secret, SecretSet]{"secret.set", Admins}
	RemoveSecret = Op[SecretRemoved, SecretRemoved]{"secret.remove", Admins}
	ListSecrets  = Op[None, []string]{"secret.list", Auditors}
)

// Secret is a value that a skill's scripts get, once it is granted to them, as
// the environment variable Name.
type Secret struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// SecretSet says that a secret has a new value. The value is never in the log.
type SecretSet struct {
	Name string `json:"name"`
}

// SecretRemoved says that a secret is gone.
type SecretRemoved SecretSet

func accessPayloads() []events.Payload {
	return []events.Payload{&SecretSet{}, &SecretRemoved{}, &TokenCreated{}, &TokenRevoked{}, &ExtensionSwitched{}, &ExtensionConfigured{}}
}

// EventType implements events.Payload.
func (*SecretSet) EventType() string { return "secret.set" }

// EventType implements events.Payload.
func (*SecretRemoved) EventType() string { return "secret.removed" }
