package api

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/kraal/kraal/events/stream"
)

// The operations on the server itself.
var (
	// StopServer reports whether the server has begun to shut down.
	StopServer  = Op[StopRequest, bool]{"server.stop", Admins}
	ListWorkers = Op[None, []WorkerInfo]{"worker.list", Auditors}
)

// StopRequest is the request of StopServer.
type StopRequest struct {
	IfIdle bool `json:"if_idle,omitempty"` // only if no job is running
}

// WorkerInfo is a worker that the leader has lately heard from.
type WorkerInfo struct {
	Name     string    `json:"name"`
	Kinds    []string  `json:"kinds"`
	Platform string    `json:"platform"`
	SeenAt   time.Time `json:"seen_at"`
}

// Runs reports whether the worker has a job's kind and platform.
func (w WorkerInfo) Runs(job *Spec) bool {
	return slices.Contains(w.Kinds, job.Kind) && (len(job.Platforms) == 0 || slices.Contains(job.Platforms, w.Platform))
}

// The operations of a cluster.
var (
	ListNodes = Op[None, []NodeInfo]{"node.list", Auditors}
	// ListServers returns the NATS servers that hold the log.
	ListServers = Op[None, []stream.Server]{"server.list", Auditors}
	// ReportNode tells the leader of a standby, and returns the log's last event.
	ReportNode = Op[NodeInfo, uint64]{"node.report", Nodes}
	// Forward returns the reply to a call that a standby was given.
	Forward = Op[Forwarded, any]{"node.forward", Nodes}
)

// ReportEvery is how often a standby reports.
const ReportEvery = time.Second

// NodeInfo is a server that leads, or that the leader has lately heard from.
type NodeInfo struct {
	Name    string    `json:"name"` // its worker's too
	Version string    `json:"version"`
	Leading bool      `json:"leading"`
	Full    bool      `json:"full,omitempty"` // its own disk
	Events  uint64    `json:"events"`         // that it has applied
	Lag     uint64    `json:"lag"`            // that it had yet to apply
	SeenAt  time.Time `json:"seen_at"`
}

// Forwarded is a call, with its circumstances.
type Forwarded struct {
	Caller  Caller          `json:"caller"`
	Reason  string          `json:"reason,omitempty"`
	Request string          `json:"request,omitempty"`
	Op      string          `json:"op"`
	Body    json.RawMessage `json:"body,omitempty"`
}
