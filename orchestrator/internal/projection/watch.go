package projection

import (
	"cmp"
	"context"
)

// topic is a job, an agent's inbox, or with neither, the whole log.
type topic struct{ job, inbox string }

type watch struct {
	changed  chan struct{} // closed at the next change
	watchers int
}

// AwaitJob calls done now and after each change to a job, until it returns true
// or an error, or ctx ends. The end of ctx is no error.
func (p *Projection) AwaitJob(ctx context.Context, id string, done func() (bool, error)) error {
	return p.await(ctx, topic{job: id}, done)
}

// AwaitInbox is AwaitJob for an agent's notices.
func (p *Projection) AwaitInbox(ctx context.Context, agent string, done func() (bool, error)) error {
	return p.await(ctx, topic{inbox: agent}, done)
}

// AwaitEvent returns once the event seq has been applied.
func (p *Projection) AwaitEvent(ctx context.Context, seq uint64) error {
	return cmp.Or(p.await(ctx, topic{}, func() (bool, error) { return p.Head().Events >= seq, nil }), context.Cause(ctx))
}

func (p *Projection) await(ctx context.Context, t topic, done func() (bool, error)) error {
	for {
		w := p.watch(t) // first, so that no change slips between the look and the wait
		ok, err := done()
		if !ok && err == nil {
			select {
			case <-w.changed:
				continue
			case <-ctx.Done():
			}
		}
		p.unwatch(t, w)
		return err
	}
}

func (p *Projection) watch(t topic) *watch {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watches[t] == nil {
		p.watches[t] = &watch{changed: make(chan struct{})}
	}
	p.watches[t].watchers++
	return p.watches[t]
}

func (p *Projection) unwatch(t topic, w *watch) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if w.watchers--; w.watchers == 0 && p.watches[t] == w {
		delete(p.watches, t)
	}
}

// signal wakes a topic's watchers. The caller holds p.mu.
func (p *Projection) signal(t topic) {
	if w := p.watches[t]; w != nil {
		close(w.changed)
		delete(p.watches, t)
	}
}
