package projection

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/kraal/kraal/orchestrator/internal/index"
)

const (
	// savePause lets most short jobs end, so that each is written once.
	savePause = 250 * time.Millisecond
	// maxLag is how many jobs the index may be behind before commits wait for it.
	maxLag = 50_000
)

// unsaved is what the state has and the index does not.
type unsaved struct {
	frame, library uint64 // the index's head, and its last event of the library
	jobs           map[string]index.Changed
	notices        []index.Notice
	spoilt         bool // the state holds part of a frame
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
	batch, librarySeq, err := p.batch()
	p.mu.RUnlock()
	if err != nil {
		return err
	}
	return p.write(batch, librarySeq)
}

// write stores a batch, if there is one, and forgets what it held. The caller
// holds p.saving.
func (p *Projection) write(batch *index.Batch, librarySeq uint64) error {
	if batch == nil {
		return nil
	}
	if err := p.index.Write(*batch); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := &p.unsaved
	u.frame, u.library, u.notices = batch.Head.Frame, librarySeq, slices.Clone(u.notices[len(batch.Notices):])
	for _, job := range batch.Jobs {
		if now := u.jobs[job.ID]; now.Record == job.Record {
			delete(u.jobs, job.ID)
			p.state.Forget(job.Record)
		} else {
			u.jobs[job.ID] = index.Changed{Record: now.Record, Frames: now.Frames[len(job.Frames):]}
		}
	}
	return nil
}

// batch returns nil if there is nothing to save. The caller holds p.mu.
func (p *Projection) batch() (b *index.Batch, librarySeq uint64, err error) {
	if p.unsaved.frame == p.head.Frame || p.unsaved.spoilt {
		return nil, 0, nil
	}
	b = &index.Batch{Head: p.head, Jobs: slices.Collect(maps.Values(p.unsaved.jobs)), Notices: p.unsaved.notices}
	b.Ledger, err = json.Marshal(p.state.Ledger)
	if err == nil && p.unsaved.library != p.state.LibrarySeq {
		b.Library, err = json.Marshal(p.state.Library)
	}
	return b, p.state.LibrarySeq, err
}
