package audit

import (
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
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
func (c *Content) check(ctx context.Context, client *orchestrator.Client, j judge) error {
	var (
		blobsIn = events.Finder[events.Blob](client.Log().Schema())
		end     = j.head.Frame
		seen    = map[events.Blob]bool{}
		batch   []reference
	)
	_, err := client.Log().Replay(ctx, events.Head{}, end, func(f *events.Frame, _ events.Head) error {
		for _, e := range f.Events {
			for _, blob := range blobsIn(e) {
				if blob.Size == 0 {
					continue
				}
				ref := reference{blob: blob, event: e}
				switch erased, err := j.erased(ref); {
				case err != nil:
					return err
				case erased:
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
		err := c.read(ctx, client.Store(), j, batch)
		for _, ref := range batch {
			seen[ref.blob] = ref.err == nil
		}
		batch = nil
		j.progress.report("reading content", f.Number, end)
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
		if erased, err := j.erased(ref); err != nil {
			return err
		} else if !erased {
			return ref.fault()
		}
		c.Erased++
	}
	return nil
}

// erased reports whether the log has let go of a reference by now.
func (r *replay) erased(ref reference) (bool, error) {
	if ref.event.Job != "" {
		job, err := r.Job(ref.event.Job)
		return job != nil && job.Erased, err
	}
	set, scheduled := ref.event.Data.(*api.ScheduleSet)
	if !scheduled {
		return false, nil
	}
	current, _ := r.Schedule(set.Agent, set.Name) // nil once it is removed
	return current == nil || !slices.Contains(events.BlobsIn(current), ref.blob), nil
}
