package projection

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/kraal/kraal/orchestrator/internal/index"
)

const (
	// savePause lets most short jobs end, so that each is written once.
	savePause = 250 * time.Millisecond
	// maxLag is how many changes the index may be behind before commits wait for it.
	maxLag = 150_000
)

// unsaved is what the state has and the index does not.
type unsaved struct {
	frame, library uint64 // the index's head, and its last event of the library
	changes        []change
	notices        []index.Notice
	spoilt         bool // the state holds part of a frame
}

// change is a job that has a new record, and the frame of the event that made it,
// or 0 if that was another job's.
type change struct {
	job   string
	frame uint64
}

// batch is a part of unsaved that is on its way to the index.
type batch struct {
	index.Batch
	changes    int
	librarySeq uint64
}

// Run keeps the index close behind the state until ctx ends.
func (p *Projection) Run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(savePause):
		}
		if err := p.Save(); err != nil {
			p.logger.Error("cannot write the index", "error", err)
		}
	}
}

// Save brings the index up to the committed state.
func (p *Projection) Save() error {
	p.saving.Lock()
	defer p.saving.Unlock()
	p.mu.RLock()
	b, err := p.batch()
	p.mu.RUnlock()
	if err != nil {
		return err
	}
	return p.write(b)
}

// write stores a batch, if there is one, and forgets what it held. The caller
// holds p.saving.
func (p *Projection) write(b *batch) error {
	if b == nil {
		return nil
	}
	if err := p.index.Write(b.Batch); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := &p.unsaved
	u.frame, u.library = b.Head.Frame, b.librarySeq
	u.changes, u.notices = drop(u.changes, b.changes), drop(u.notices, len(b.Notices))
	for _, job := range b.Jobs {
		p.state.Forget(job.Record)
	}
	return nil
}

// drop removes a list's first n items. It keeps their room only while more are coming.
func drop[T any](list []T, n int) []T {
	if n == len(list) {
		return nil
	}
	return slices.Delete(list, 0, n)
}

// latest returns each changed job once, in the order of their first changes.
func (p *Projection) latest(changes []change) []index.Changed {
	const usual = 3 // changes to a job: it is created, claimed and ended
	jobs, places := make([]index.Changed, 0, len(changes)/usual+1), make(map[string]int, len(changes)/usual)
	for _, c := range changes {
		i, known := places[c.job]
		if !known {
			i, places[c.job] = len(jobs), len(jobs)
			jobs = append(jobs, index.Changed{Record: p.state.Remembered(c.job), Frames: make([]uint64, 0, usual)})
		}
		if job := &jobs[i]; c.frame != 0 && (len(job.Frames) == 0 || job.Frames[len(job.Frames)-1] != c.frame) {
			job.Frames = append(job.Frames, c.frame)
		}
	}
	return jobs
}

// batch returns nil if there is nothing to save. The caller holds p.mu.
func (p *Projection) batch() (b *batch, err error) {
	if p.unsaved.frame == p.head.Frame || p.unsaved.spoilt {
		return nil, nil
	}
	b = &batch{index.Batch{Head: p.head, Jobs: p.latest(p.unsaved.changes), Notices: p.unsaved.notices}, len(p.unsaved.changes), p.state.LibrarySeq}
	b.Ledger, err = json.Marshal(p.state.Ledger)
	if err == nil && p.unsaved.library != p.state.LibrarySeq {
		b.Library, err = json.Marshal(p.state.Library)
	}
	return b, err
}
