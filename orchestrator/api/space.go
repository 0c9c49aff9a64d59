package api

// The operations that free space. Nothing is erased unless EraseJobs is called.
var (
	// EraseJobs gives up finished jobs' files and output, and records that.
	EraseJobs = Op[Erase, Count]{"gc.erase", Admins}
	// Sweep frees what no job, schedule, package or upload needs any more.
	Sweep = Op[SweepRequest, Swept]{"gc.sweep", Admins}
)

// Erase names one job, or all that finished at least OlderThan ago, of one
// Agent or of every agent.
type Erase struct {
	ID        string    `json:"id,omitempty"`
	OlderThan *Duration `json:"older_than,omitempty"`
	Agent     string    `json:"agent,omitempty"`
}

// SweepRequest starts a sweep, or continues one whose reply said More.
type SweepRequest struct {
	Continue bool `json:"continue,omitempty"`
}

// Swept is what one sweep freed. More means that it ran out of time, or that it
// is Paused for a backup.
type Swept struct {
	Bytes  int64 `json:"bytes"`
	More   bool  `json:"more,omitempty"`
	Paused bool  `json:"paused,omitempty"`
}
