package main

import (
	"context"
	"os"
	"time"

	"github.com/prometheus/procfs"
)

// idleMemory runs a few empty jobs, rests, and weighs this process, which holds
// the handlers, with the server and all its children.
func idleMemory(open opener) side {
	return func(ctx context.Context, t *trial) (float64, error) {
		const jobs = 100
		q, err := open(ctx, t, workload{latency: true})
		for job := 0; job < jobs && err == nil; job++ {
			err = q.run(ctx, job)
		}
		if err != nil {
			return 0, err
		}
		if err := sleep(ctx, time.Duration(t.size(5000))*time.Millisecond); err != nil {
			return 0, err
		}
		bytes, err := familyPSS(os.Getpid())
		if err != nil {
			return 0, err
		}
		return float64(bytes) / 1e6, q.verify(ctx, jobs)
	}
}

// familyPSS adds up the proportional set sizes of a process and its descendants.
func familyPSS(root int) (bytes uint64, err error) {
	all, err := procfs.AllProcs()
	if err != nil {
		return 0, err
	}
	children := map[int][]procfs.Proc{}
	var family []procfs.Proc
	for _, p := range all {
		if p.PID == root {
			family = append(family, p)
		} else if stat, err := p.Stat(); err == nil { // or else it has ended
			children[stat.PPID] = append(children[stat.PPID], p)
		}
	}
	for i := 0; i < len(family); i++ {
		memory, err := family[i].ProcSMapsRollup()
		if err != nil {
			return 0, err
		}
		bytes, family = bytes+memory.Pss, append(family, children[family[i].PID]...)
	}
	return bytes, nil
}
