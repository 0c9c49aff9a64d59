package node

import (
	"context"
	"sync"
	"time"

	"github.com/kraal/kraal/internal/problem"
)

const retryPause = 100 * time.Millisecond

// passing reports whether a failure is one that time may mend.
func passing(err error) bool {
	return problem.Is(err, problem.Unavailable) || problem.Is(err, problem.Full)
}

// office tracks a node's spells as the leader. Each is a context.
type office struct {
	mu     sync.Mutex
	spell  context.Context
	opened chan struct{} // closed when the next spell begins
}

func (o *office) open(spell context.Context) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.spell = spell; o.opened != nil {
		close(o.opened)
		o.opened = nil
	}
}

// current returns the spell that is under way, or else what tells of the next.
func (o *office) current() (spell context.Context, opened <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.spell != nil && o.spell.Err() == nil {
		return o.spell, nil
	} else if o.opened == nil {
		o.opened = make(chan struct{})
	}
	return nil, o.opened
}

// each runs duty once in each spell, under a context that ends with it, and
// again if it fails for want of JetStream. It ends with ctx or any other failure.
func (o *office) each(ctx context.Context, duty func(context.Context) error) error {
	for ctx.Err() == nil {
		spell, opened := o.current()
		if spell == nil {
			select {
			case <-opened:
			case <-ctx.Done():
			}
			continue
		}
		during, end := context.WithCancelCause(ctx)
		unlink := context.AfterFunc(spell, func() { end(context.Cause(spell)) })
		err := duty(during)
		switch {
		case err == nil:
			<-during.Done()
		case during.Err() != nil, spell.Err() != nil:
			err = nil
		case passing(err):
			err = nil
			time.Sleep(retryPause)
		}
		unlink()
		if end(nil); err != nil {
			return err
		}
	}
	return nil
}
