// Package index keeps a projection of the log on the local disk: every job and
// where its events are, the agents' inboxes, and the rest of the state.
//
// Each write moves the whole index from one frame to a later one, so it is
// always a snapshot from which a node can start. It holds nothing that the log
// does not: deleting it loses nothing, and a call that meets damage has the
// index rebuilt before it answers.
package index

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// layout changes whenever what is stored here does. An index of another layout
// is rebuilt.
const layout = 8

// The first byte of a key says what it is for. Ids are UUIDv7 in binary, so new
// keys go at the ends of their ranges, where they cost a fraction of what
// scattered ones do.
const (
	inboxRange   = 'i' // agent, NUL, event number: a job's id and status
	jobRange     = 'j' // id: a storedJob
	keyRange     = 'k' // agent, NUL, idempotency key: id
	libraryRange = 'l' // a number: that piece of the library
	recentRange  = 'r' // see suffix.go
	suffixRange  = 's' // likewise
	tagRange     = 't' // tag, NUL, id: nothing

	placeKey, ledgerKey = "#place", "#ledger"
)

// place is how far an index has come.
type place struct {
	Layout int         `json:"layout"`
	Head   events.Head `json:"head"`
	suffixes
}

// Rebuild fills an empty index with the log up to head. Why is the damage.
type Rebuild func(empty *Index, head events.Head, why error) error

// Index is an open index. It is safe for concurrent use.
type Index struct {
	path    string
	rebuild Rebuild // nil while the index is itself being filled or opened

	file  atomic.Pointer[file]
	place atomic.Pointer[place]

	changing sync.Mutex // held to write, replace or close the file
	closed   bool
}

// Open opens or creates the index at path, and returns the state that it holds.
// An error means that the file is of no use, and should be deleted.
func Open(path string, rebuild Rebuild) (_ *Index, snapshot core.Snapshot, head events.Head, err error) {
	f, err := openFile(path, true)
	if err != nil {
		return nil, snapshot, head, err
	}
	x := &Index{path: path}
	x.file.Store(f)
	snapshot, err = x.load()
	for _, status := range api.Statuses() {
		if err == nil && !status.Finished() {
			err = x.Walk(StatusTag(status), "", func(job *api.Record) bool {
				snapshot.Jobs = append(snapshot.Jobs, job)
				return true
			})
		}
	}
	if err != nil {
		f.abandon()
		return nil, snapshot, head, err
	}
	x.rebuild = rebuild
	return x, snapshot, x.place.Load().Head, nil
}

// load reads how far the index has come, and returns its state without the jobs.
func (x *Index) load() (snapshot core.Snapshot, err error) {
	at := &place{Layout: layout}
	x.place.Store(at)
	err = x.file.Load().view(func(t *table) error {
		ledger, err := t.get([]byte(ledgerKey))
		if snapshot.Ledger = bytes.Clone(ledger); err != nil || ledger == nil {
			return err // or else nothing was ever written
		} else if *at, err = t.place(); err != nil {
			return err
		}
		return t.ascend([]byte{libraryRange}, nil, func(_, piece []byte) (bool, error) {
			snapshot.Library = append(snapshot.Library, piece...)
			return true, nil
		})
	})
	if err == nil && at.Layout != layout {
		err = fmt.Errorf("it has layout %d, not %d", at.Layout, layout)
	}
	return snapshot, err
}

// Close closes the index.
func (x *Index) Close() error {
	x.changing.Lock()
	defer x.changing.Unlock()
	x.closed = true
	if f := x.file.Load(); !f.isWedged() {
		return guarded(f.db.Close)
	}
	return nil
}

// healing calls use, and if that meets damage, again on a rebuilt file.
func (x *Index) healing(use func(*file) error) error {
	f := x.file.Load()
	err := use(f)
	if x.rebuild == nil || !errors.Is(err, errDamaged) {
		return err
	}
	if err := x.replace(f, err); err != nil {
		return err
	}
	return use(x.file.Load())
}

// replace rebuilds a damaged file, unless another call has by now.
func (x *Index) replace(bad *file, why error) error {
	x.changing.Lock()
	defer x.changing.Unlock()
	if x.closed {
		return fs.ErrClosed
	} else if x.file.Load() != bad {
		return nil
	}
	if err := os.Remove(x.path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	fresh, _, _, err := Open(x.path, nil)
	if err != nil {
		return err
	}
	if err := x.rebuild(fresh, x.place.Load().Head, why); err != nil {
		return errors.Join(err, fresh.Close())
	}
	x.place.Store(fresh.place.Load())
	x.file.Store(fresh.file.Load())
	bad.abandon()
	return nil
}

// view may call do twice.
func (x *Index) view(do func(*table) error) error {
	return x.healing(func(f *file) error { return f.view(do) })
}

// read returns what do makes of the table.
func read[T any](x *Index, do func(*table) (T, error)) (result T, err error) {
	err = x.view(func(t *table) (err error) {
		result, err = do(t)
		return err
	})
	return result, err
}

// Tag names a set of jobs that can be walked without reading the others.
type Tag string

// AgentTag is the tag of an agent's jobs.
func AgentTag(agent string) Tag { return Tag("a" + agent) }

// StatusTag is the tag of the jobs that have a status.
func StatusTag(status api.Status) Tag { return Tag("s" + status) }

// SkillTag is the tag of the jobs whose steps name a skill, or that have used it.
func SkillTag(name string) Tag { return Tag("k" + name) }

// All is the tag of every job.
const All Tag = ""

func scoped[S ~string](keyRange byte, scope S, key []byte) []byte {
	return append(append(append(append(make([]byte, 0, 2+len(scope)+len(key)), keyRange), scope...), 0), key...)
}

func jobKey(id []byte) []byte { return slices.Concat([]byte{jobRange}, id) }

const idSize = len(uuid.UUID{})

// binaryID returns nil for text that is no id.
func binaryID(id string) []byte {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return nil
	}
	return parsed[:]
}
