package api

import (
	"slices"
	"time"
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
