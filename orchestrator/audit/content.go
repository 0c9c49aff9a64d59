package audit

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// Content counts the references that events make to the blob store.
type Content struct {
	Intact int `json:"intact"`
	// Erased are those of jobs that `kraal gc` erased, and of schedules that were
	// replaced or removed.
	Erased int `json:"erased"`
}

// reference is a blob, and the event that names it.
type reference struct {
	blob  events.Blob
	event events.Event
	err   error // of reading it
}

func (r reference) fault() error {
	return &events.Fault{Seq: r.event.Seq, Err: fmt.Errorf("the content of event %d, %s, is damaged: %w", r.event.Seq, r.event.Type, r.err)}
}

const (
	checkBatch = 256
	readers    = 8
	// maxSeen bounds the memory of blobs, such as templates, that need no second reading.
	maxSeen = 1 << 16
)

// check passes over the log a second time, now that j knows what is erased.
func (c *Content) check(ctx context.Context, j judge) error {
	var (
		blobsIn = events.Finder[events.Blob](j.log.Schema())
		store   = j.log.Blobs()
		end     = j.head.Frame
		seen    = map[events.Blob]bool{}
		batch   []reference
	)
	_, err := j.log.Replay(ctx, events.Head{}, end, func(f *events.Frame, _ events.Head) error {
		for _, e := range f.Events {
			for _, blob := range blobsIn(e) {
				if blob.Size == 0 {
					continue
				}
				ref := reference{blob: blob, event: e}
				switch {
				case j.releases.Released(e):
					c.Erased++
				case seen[blob]:
					c.Intact++
				default:
					seen[blob], batch = true, append(batch, ref)
				}
			}
		}
		if len(seen) > maxSeen {
			clear(seen)
		}
		if len(batch) < checkBatch && f.Number < end {
			return nil
		}
		err := c.read(ctx, store, j, batch)
		for _, ref := range batch {
			seen[ref.blob] = ref.err == nil
		}
		batch = nil
		j.progress.Report("reading content", f.Number, end)
		return err
	})
	return err
}

func (c *Content) read(ctx context.Context, store events.Store, j judge, batch []reference) error {
	var reading errgroup.Group
	reading.SetLimit(readers)
	for i := range batch {
		reading.Go(func() error {
			if batch[i].err = events.Check(ctx, store, batch[i].blob); problem.Is(batch[i].err, problem.Damaged) {
				return nil
			}
			return batch[i].err
		})
	}
	if err := reading.Wait(); err != nil {
		return err
	}
	for _, ref := range batch {
		if ref.err == nil {
			c.Intact++
			continue
		}
		// An erasure is in the log before anything goes, so one that began after
		// the replay shows in the rest of the log.
		if err := j.run(ctx, present, j.step, nil); err != nil {
			return err
		}
		if !j.releases.Released(ref.event) {
			return ref.fault()
		}
		c.Erased++
	}
	return nil
}
