package api

import "github.com/kraal/kraal/events"

// The operations for auditors. None of them adds to the log.
var (
	// Seal signs the log's head.
	Seal = Op[None, events.Seal]{"audit.seal", Auditors}
	// ShowSealKey gives the public key that checks seals.
	ShowSealKey = Op[None, PublicKey]{"audit.key", Auditors}
)

// PublicKey is the response of ShowSealKey.
type PublicKey struct {
	Key string `json:"key"`
}
