package api

import (
	"slices"
	"time"
)

// The operations on the server itself.
var (
	// ShowState tells an auditor what a replay of the log must add up to.
	ShowState = Op[None, State]{"audit.state", Auditors}
	// StopServer reports whether the server has begun to shut down.
	StopServer  = Op[StopRequest, bool]{"server.stop", Admins}
	ListWorkers = Op[None, []WorkerInfo]{"worker.list", Auditors}
)

// State is a digest of the server's state just after a frame.
type State struct {
	Frame  uint64 `json:"frame"`
	Root   string `json:"root"`
	Digest string `json:"digest"`
}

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
