// Package projection holds the committed state of one node, from which all
// reads are answered: unfinished jobs in memory, and every job in the index.
//
// It sees a frame only after JetStream has acknowledged it. The index is written
// in batches off the commit path, and a job leaves memory only once it is there.
package projection

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/index"
)

// Projection is safe for concurrent use, though only one goroutine may commit.
type Projection struct {
	log    *stream.Log
	index  *index.Index
	logger *slog.Logger

	mu        sync.RWMutex
	state     *core.State
	head      events.Head
	unsaved   unsaved
	watches   map[topic]*watch
	observers []Observer

	saving sync.Mutex    // held while the index is written
	wake   chan struct{} // there is something to save
}

// CatchUp commits whatever the log holds beyond the projection's head.
func (p *Projection) CatchUp(ctx context.Context) error {
	end, err := p.log.End(ctx)
	if err == nil {
		_, err = p.log.Replay(ctx, p.head, end, p.Commit)
	}
	return err
}

// Follow commits another node's frames as they come, until ctx ends.
func (p *Projection) Follow(ctx context.Context) error { return p.log.Follow(ctx, p.head, p.Commit) }

// Commit applies an acknowledged frame.
func (p *Projection) Commit(f *events.Frame, head events.Head) error {
	return p.Adopt(f, head, make([]*api.Record, len(f.Events)))
}

// Adopt is Commit for a frame of this node's leader, which has the record that each event made.
func (p *Projection) Adopt(f *events.Frame, head events.Head, made []*api.Record) error {
	lag, err := p.apply(f, head, made)
	if err != nil {
		return err
	}
	if lag >= maxLag {
		return p.Save()
	}
	select {
	case p.wake <- struct{}{}:
	default:
	}
	return nil
}

// apply returns how many changes the index is now behind.
func (p *Projection) apply(f *events.Frame, head events.Head, made []*api.Record) (lag int, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for i := range f.Events {
		e := &f.Events[i]
		err := p.state.Adopt(*e, made[i], func(job *api.Record) {
			c := change{job: job.ID}
			if job.ID == e.Job {
				c.frame = f.Number
			}
			p.unsaved.changes = append(p.unsaved.changes, c)
			p.signal(topic{job: job.ID})
			if job.ID == e.Job && Noticed(*e) != "" {
				p.unsaved.notices = append(p.unsaved.notices, index.Notice{Agent: job.Agent, Seq: e.Seq, Job: job.ID, Status: job.Status})
				p.signal(topic{inbox: job.Agent})
				for _, o := range p.observers {
					o.Noticed(e.Seq, job)
				}
			}
		})
		if err != nil {
			p.unsaved.spoilt = true
			return 0, err
		}
	}
	p.head = head
	p.signal(topic{})
	for _, o := range p.observers {
		o.Committed(f)
	}
	return len(p.unsaved.changes), nil
}

// Read returns what read makes of the committed state, which it must not keep.
func Read[T any](p *Projection, read func(*core.State) (T, error)) (T, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return read(p.state)
}

// Snapshot returns the committed state and its place in the log.
func (p *Projection) Snapshot() (core.Snapshot, events.Head, error) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	snapshot, err := p.state.Snapshot()
	return snapshot, p.head, err
}

// Job implements core.Past.
func (p *Projection) Job(id string) (*api.Record, error) {
	return Read(p, func(s *core.State) (*api.Record, error) { return s.Job(id) })
}

// JobByKey implements core.Past.
func (p *Projection) JobByKey(agent, key string) (*api.Record, error) {
	return Read(p, func(s *core.State) (*api.Record, error) { return s.JobByKey(agent, key) })
}

// Index returns the index, once it holds all that is committed by now.
func (p *Projection) Index() (*index.Index, error) { return p.index, p.Save() }

// Close saves the state and closes the index.
func (p *Projection) Close() error { return errors.Join(p.Save(), p.index.Close()) }

// Head returns the projection's place in the log.
func (p *Projection) Head() events.Head {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.head
}
