package projection

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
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
	jobs           map[string]*api.Record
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
	batch, librarySeq, err := p.batch()
	if batch == nil || err != nil {
		return err
	}
	if err := p.index.Write(*batch); err != nil {
		return err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	u := &p.unsaved
	u.frame, u.library, u.notices = batch.Head.Frame, librarySeq, slices.Clone(u.notices[len(batch.Notices):])
	for _, job := range batch.Jobs {
		if u.jobs[job.ID] == job {
			delete(u.jobs, job.ID)
			p.state.Forget(job)
		}
	}
	return nil
}

// batch returns nil if there is nothing to save.
func (p *Projection) batch() (b *index.Batch, librarySeq uint64, err error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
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
