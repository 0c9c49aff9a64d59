// Package events defines what Kraal's log holds: events, the frames that carry
// them, the Merkle tree over them, and references to content kept beside the
// log. It knows nothing of NATS, and nothing of what any event means.
//
// Events are numbered from 1 without gaps. A stored line never changes: its
// exact bytes are a leaf of the tree.
package events

import "time"

// Payload is the data of one type of event. Payloads are pointers to structs,
// and nothing changes one once it is in an Event.
type Payload interface {
	// EventType names the event, as in "job.created".
	EventType() string
}

// Event is one recorded change.
type Event struct {
	Seq     uint64    `json:"seq"`
	Time    time.Time `json:"time"`
	Type    string    `json:"type"`
	Actor   string    `json:"actor"`
	Reason  string    `json:"reason,omitempty"`  // the actor's own words
	Request string    `json:"request,omitempty"` // recognises a resent command
	Job     string    `json:"job,omitempty"`
	Count   int       `json:"count,omitempty"` // place among the job's events, from 1
	Data    Payload   `json:"data"`
}
