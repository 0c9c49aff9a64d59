package projection

import (
	"cmp"
	"errors"
	"sync"

	"github.com/kraal/kraal/orchestrator/api"
)

// Digest sums up the whole state at one head: what is in memory, and every
// finished job as the index has it. Commits go on meanwhile.
func (p *Projection) Digest() (api.Digest, error) {
	for {
		// Only a rebuild in the middle of the tally lets the index move on.
		if digest, tallied, err := p.digest(); err != nil || tallied == digest.Frame {
			return digest, err
		}
	}
}

func (p *Projection) digest() (d api.Digest, tallied uint64, err error) {
	p.saving.Lock()
	release := sync.OnceFunc(p.saving.Unlock)
	defer release()

	p.mu.RLock()
	batch, err := p.batch()
	snapshot, snapshotErr := p.state.Snapshot()
	if p.unsaved.spoilt {
		err = errors.New("the state holds part of a frame")
	}
	d.Frame, d.Root = p.head.Frame, p.head.Root
	p.mu.RUnlock()

	if err = cmp.Or(err, snapshotErr); err == nil {
		err = p.write(batch)
	}
	if err != nil {
		return d, 0, err
	}
	tally, tallied, err := p.index.Tally(release)
	if err != nil {
		return d, 0, err
	}
	d.Finished = tally.String()
	d.Live, err = snapshot.Digest()
	return d, tallied, err
}
