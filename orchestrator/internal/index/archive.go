package index

import (
	"errors"
	"os"
	"sync/atomic"

	"github.com/kraal/kraal/orchestrator/api"
)

// Archive keeps finished jobs in a nameless temporary file, for a replay that
// should not hold them in memory. One goroutine may add while others read.
type Archive struct {
	file    *file
	newest  atomic.Pointer[string] // the greatest id
	tally   Tally
	encoder jobEncoder
}

// NewArchive returns an empty archive, which the caller must close.
func NewArchive() (*Archive, error) {
	temp, err := os.CreateTemp("", "kraal-replay-")
	if err != nil {
		return nil, err
	}
	f, err := openFile(temp.Name(), false)
	if err := errors.Join(err, temp.Close(), os.Remove(temp.Name())); err != nil {
		return nil, err
	}
	a := &Archive{file: f}
	a.newest.Store(new(""))
	return a, nil
}

// Close frees the archive's space.
func (a *Archive) Close() error { return a.file.db.Close() }

// Add stores records, one a job, in place of any that those jobs had.
func (a *Archive) Add(jobs []*api.Record) error {
	before := *a.newest.Load()
	newest, changes := before, make([]change, len(jobs))
	a.encoder.reset()
	err := a.file.update(func(t *table) error {
		for i, job := range jobs {
			id := binaryID(job.ID)
			value, err := a.encoder.value(job, nil, nil)
			var old storedJob
			if err == nil && job.ID <= before {
				old, err = t.job(id)
			}
			if err != nil {
				return err
			}
			a.tally.toggle(old)
			a.tally.toggle(parseJob(value))
			newest, changes[i] = max(newest, job.ID), change{key: jobKey(id), value: value}
		}
		defer unmap(t.bucket.Tx())
		return t.apply(changes)
	})
	a.newest.Store(&newest)
	return err
}

// Tally returns that of the finished jobs. Do not call it during an Add.
func (a *Archive) Tally() Tally { return a.tally }

// Job implements core.Past.
func (a *Archive) Job(id string) (job *api.Record, err error) {
	if id > *a.newest.Load() {
		return nil, nil
	}
	err = a.file.view(func(t *table) (err error) {
		job, err = t.record(binaryID(id))
		return err
	})
	return job, err
}

// JobByKey implements core.Past. Only decisions need keys, and a replay makes none.
func (a *Archive) JobByKey(string, string) (*api.Record, error) { return nil, errors.ErrUnsupported }

// Walk visits the jobs, newest first, until visit returns false.
func (a *Archive) Walk(visit func(*api.Record) bool) error { return walk(a.file.view, All, "", visit) }
