package worker

// Claim returns the number of this claim on the job, which grows each time the
// job is given to a worker. It is a fencing token: a system that refuses writes
// under a lower number than it has seen is safe from a worker that lost the job.
func (j *Job) Claim() int { return j.claim.Claim }
