package index

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"maps"
	"os"
	"slices"
	"strings"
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
	shelves []byte
}

// Most of what an entry costs does not depend on its size, and jobs mostly end in
// the order of their ids. So jobs that are newer than all before them share an
// entry, a shelf, under the last one's id: for each its id, a size and a storedJob.
// Any other record gets an entry of its own, which overrides the shelf's.
const (
	shelfRange = 'p'
	shelfSize  = 15 << 10
)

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
	jobs = slices.SortedFunc(slices.Values(jobs), func(a, b *api.Record) int { return strings.Compare(a.ID, b.ID) })
	newest := *a.newest.Load()
	a.encoder.reset()
	a.shelves = a.shelves[:0]
	err := a.file.update(func(t table) error {
		var changes []change
		begin := 0 // where in a.shelves the open one begins
		for i, job := range jobs {
			id := binaryID(job.ID)
			value, err := a.encoder.value(job, nil, nil)
			if err != nil {
				return err
			}
			if a.tally.toggle(parseJob(value)); job.ID <= newest {
				old, err := archived(t, id)
				if err != nil {
					return err
				}
				a.tally.toggle(old)
				changes = append(changes, change{key: jobKey(id), value: value})
				continue
			}
			a.shelves = append(binary.AppendUvarint(append(a.shelves, id...), uint64(len(value))), value...)
			if newest = job.ID; len(a.shelves)-begin >= shelfSize || i == len(jobs)-1 {
				changes, begin = append(changes, change{key: append([]byte{shelfRange}, id...), value: a.shelves[begin:]}), len(a.shelves)
			}
		}
		defer unmap(t.bucket.Tx())
		return t.apply(changes)
	})
	a.newest.Store(&newest)
	return err
}

// shelved yields the ids and entries of a shelf's jobs.
func shelved(shelf []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(id, value []byte) bool) {
		for rest := shelf; len(rest) > 0; {
			size, n := binary.Uvarint(rest[idSize:])
			if !yield(rest[:idSize], rest[idSize+n:][:size]) {
				return
			}
			rest = rest[idSize+n:][size:]
		}
	}
}

// archived returns a job's own entry, or else the one on its shelf.
func archived(t table, id []byte) (job storedJob, err error) {
	if job, err = t.job(id); err != nil || job.record != nil {
		return job, err
	}
	err = t.ascend([]byte{shelfRange}, id, func(_, shelf []byte) (bool, error) {
		for other, value := range shelved(shelf) {
			if bytes.Equal(other, id) {
				job = parseJob(value)
			}
		}
		return false, nil
	})
	return job, err
}

// Tally returns that of the finished jobs. Do not call it during an Add.
func (a *Archive) Tally() Tally { return a.tally }

// Job implements core.Past.
func (a *Archive) Job(id string) (job *api.Record, err error) {
	if id > *a.newest.Load() {
		return nil, nil
	}
	err = a.file.view(func(t table) error {
		stored, err := archived(t, binaryID(id))
		if err == nil {
			job, err = stored.decode()
		}
		return err
	})
	return job, err
}

// JobByKey implements core.Past. Only decisions need keys, and a replay makes none.
func (a *Archive) JobByKey(string, string) (*api.Record, error) { return nil, errors.ErrUnsupported }

// Walk visits the jobs, newest first, until visit returns false.
func (a *Archive) Walk(visit func(*api.Record) bool) error {
	return a.file.view(func(t table) error {
		return t.descend([]byte{shelfRange}, bytes.Repeat([]byte{0xff}, idSize+1), func(last, shelf []byte) (bool, error) {
			entries := map[string][]byte{}
			for id, value := range shelved(shelf) {
				entries[string(id)] = value
			}
			var before []byte // the last id of the shelf before
			err := t.descend([]byte{shelfRange}, last, func(id, _ []byte) (bool, error) { before = id; return false, nil })
			if err == nil {
				err = t.ascend(jobKey(nil), slices.Concat(before, []byte{0}), func(id, value []byte) (bool, error) {
					within := bytes.Compare(id, last) <= 0
					if within {
						entries[string(id)] = value
					}
					return within, nil
				})
			}
			if err != nil {
				return false, err
			}
			for _, id := range slices.Backward(slices.Sorted(maps.Keys(entries))) {
				if job, err := parseJob(entries[id]).decode(); err != nil || !visit(job) {
					return false, err
				}
			}
			return true, nil
		})
	})
}
