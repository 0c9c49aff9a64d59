package audit

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/index"
)

// Finished jobs gather in memory, and go to disk a batch at a time. The newest are
// held back, since the archive is fastest with jobs in the order of their ids.
const archiveBatch, heldBack = 4096, 4096

// replay is a state of its own, built from the log's first event. Finished jobs
// move to an archive, in which the state finds them if another event comes.
type replay struct {
	*core.State
	log      *stream.Log
	head     events.Head // after the last frame that was wholly applied
	progress Progress

	archive   *index.Archive
	finished  []*api.Record // not yet handed to the archive
	archiving []*api.Record // being written, on another goroutine
	archived  chan error    // has a value once that has ended
}

func newReplay(log *stream.Log, progress Progress) (*replay, error) {
	archive, err := index.NewArchive()
	if err != nil {
		return nil, err
	}
	r := &replay{log: log, progress: progress, archive: archive, archived: make(chan error, 1)}
	r.archived <- nil
	if r.State, err = core.NewState(core.Snapshot{}, archive); err != nil {
		return nil, errors.Join(err, archive.Close())
	}
	r.Passive()
	return r, nil
}

func (r *replay) close() {
	_ = errors.Join(<-r.archived, r.archive.Close()) // nothing in it is needed any more
}

// errEnough ends a replay early, and is no failure.
var errEnough = errors.New("far enough")

func unlessEnough(err error) error {
	if errors.Is(err, errEnough) {
		return nil
	}
	return err
}

// present, as the end of a run, is the log's last frame.
const present = 0

// run goes on to the frame end. It hands each event to step, which applies it,
// and each head to passed, unless that is nil.
func (r *replay) run(ctx context.Context, end uint64, step func(events.Event) error, passed func(events.Head) error) (err error) {
	if end == present {
		if end, err = r.log.End(ctx); err != nil {
			return err
		}
	}
	r.head, err = r.log.Replay(ctx, r.head, end, func(f *events.Frame, head events.Head) error {
		for _, e := range f.Events {
			if err := step(e); err != nil {
				return err
			}
		}
		if r.progress.Report("replaying", f.Number, end); passed != nil {
			return passed(head)
		}
		return nil
	})
	return unlessEnough(err)
}

func (r *replay) apply(e events.Event) error {
	if err := r.Apply(e, r.changed); err != nil {
		return &events.Fault{Seq: e.Seq, Err: err}
	}
	if len(r.finished) >= archiveBatch+heldBack {
		return r.handOver(heldBack)
	}
	return nil
}

func (r *replay) changed(job *api.Record) {
	if job.Status.Finished() {
		r.finished = append(r.finished, job)
	}
}

// handOver forgets the jobs of the batch before, and starts to archive all but
// the newest so many of the rest.
func (r *replay) handOver(keep int) error {
	if err := <-r.archived; err != nil {
		r.archived <- err
		return err
	}
	for _, job := range r.archiving {
		r.Forget(job)
	}
	batch := slices.DeleteFunc(r.finished, func(job *api.Record) bool { return r.Remembered(job.ID) != job })
	slices.SortFunc(batch, func(a, b *api.Record) int { return strings.Compare(a.ID, b.ID) })
	cut := max(0, len(batch)-keep)
	r.archiving, r.finished = batch[:cut], append(make([]*api.Record, 0, archiveBatch+heldBack), batch[cut:]...)
	go func() { r.archived <- r.archive.Add(batch[:cut]) }()
	return nil
}

// settle brings the archive up to date: it then has every finished job, and of a
// job that has been retried since it was archived, the record as it is now.
func (r *replay) settle() error {
	if err := r.handOver(0); err != nil {
		return err
	}
	err := <-r.archived
	defer func() { r.archived <- err }()
	if err != nil {
		return err
	}
	var retried []*api.Record
	for job := range r.Unfinished() {
		old, err := r.archive.Job(job.ID)
		if err != nil {
			return err
		} else if old != nil {
			retried = append(retried, job)
		}
	}
	return r.archive.Add(retried)
}
