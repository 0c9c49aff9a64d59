package api

import (
	"encoding/json"

	"github.com/kraal/kraal/events"
)

// The operations for auditors. None of them adds to the log.
var (
	// ShowHead tells how far the log has come.
	ShowHead = Op[None, events.Head]{"audit.head", Auditors}
	// ShowDigest tells what a replay of the log must add up to.
	ShowDigest = Op[None, Digest]{"audit.digest", Auditors}
	// ShowHistory gives one job's events without a scan of the log.
	ShowHistory = Op[JobID, History]{"audit.history", Auditors}
	// Seal signs the log's head.
	Seal = Op[None, events.Seal]{"audit.seal", Auditors}
	// SealBundle signs a bundle's digest, and how many events its job has. It is a
	// conflict if any of them is after the frame at which the bundle was made.
	SealBundle = Op[BundleRequest, events.Seal]{"audit.seal_bundle", Auditors}
	// ShowSealKey gives the public key that checks seals.
	ShowSealKey = Op[None, PublicKey]{"audit.key", Auditors}
)

// Digest stands for the server's state just after a frame.
type Digest struct {
	Frame    uint64 `json:"frame"`
	Root     string `json:"root"`
	Live     string `json:"live"` // the library, the schedules, the unfinished jobs and the like
	Finished string `json:"finished"`
}

// History is all of one job's events up to Head, and what they add up to.
type History struct {
	Job    *Record           `json:"job"`
	Events []json.RawMessage `json:"events"`
	Head   events.Head       `json:"head"`
}

// BundleRequest is the request of SealBundle.
type BundleRequest struct {
	Job    string `json:"job"`
	Frame  uint64 `json:"frame"`
	Digest string `json:"digest"` // SHA-256, in hex
}

// PublicKey is the response of ShowSealKey.
type PublicKey struct {
	Key string `json:"key"`
}
