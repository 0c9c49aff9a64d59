// Package index keeps a projection of the log on the local disk: every job, the
// agents' inboxes, and the rest of the state.
//
// Each write moves the whole index from one frame to a later one, so it is
// always a snapshot from which a node can start. It holds nothing that the log
// does not: deleting it loses nothing.
package index

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/google/uuid"
	bolt "go.etcd.io/bbolt"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// layout changes whenever what is stored here does. An index of another layout
// is rebuilt.
const layout = "1"

// The buckets. Ids are UUIDv7 in binary, so new keys go at the ends of their
// ranges, where they cost a fraction of what scattered ones do.
const (
	metaBucket  = "meta"
	jobsBucket  = "jobs"  // id: status, a space, and the record in JSON
	tagsBucket  = "tags"  // tag, NUL, id: nothing
	keysBucket  = "keys"  // agent, NUL, idempotency key: id
	inboxBucket = "inbox" // agent, NUL, event number: id and status
)

// Index is an open index. It is safe for concurrent use.
type Index struct{ db *bolt.DB }

// Open opens or creates the index at path, and returns the state that it holds.
// An error means that the file is of no use, and should be deleted.
func Open(path string) (x *Index, snapshot core.Snapshot, head events.Head, err error) {
	// bbolt trusts its pages, and faults or panics on a damaged one.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%v", cause)
		}
		if err != nil && x != nil {
			x, err = nil, errors.Join(err, x.Close())
		}
	}()
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: time.Second, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return nil, snapshot, head, err
	}
	x = &Index{db}
	err = db.View(func(tx *bolt.Tx) error {
		meta := tx.Bucket([]byte(metaBucket))
		if meta == nil {
			return nil
		}
		if found := string(meta.Get([]byte("layout"))); found != layout {
			return fmt.Errorf("it has layout %q, not %q", found, layout)
		}
		snapshot.Ledger, snapshot.Library = bytes.Clone(meta.Get([]byte("ledger"))), bytes.Clone(meta.Get([]byte("library")))
		return json.Unmarshal(meta.Get([]byte("head")), &head)
	})
	for _, status := range api.Statuses() {
		if err == nil && !status.Finished() {
			err = x.Walk(StatusTag(status), "", func(job *api.Record) bool {
				snapshot.Jobs = append(snapshot.Jobs, job)
				return true
			})
		}
	}
	return x, snapshot, head, err
}

// Close closes the index.
func (x *Index) Close() error { return x.db.Close() }

// Tag names a set of jobs that can be walked without reading the others.
type Tag string

// AgentTag is the tag of an agent's jobs.
func AgentTag(agent string) Tag { return Tag("a" + agent) }

// StatusTag is the tag of the jobs that have a status.
func StatusTag(status api.Status) Tag { return Tag("s" + status) }

// SkillTag is the tag of the jobs whose steps name a skill.
func SkillTag(name string) Tag { return Tag("k" + name) }

// All is the tag of every job.
const All Tag = ""

func scoped[S ~string](scope S, key []byte) []byte {
	return append(append(append(make([]byte, 0, len(scope)+1+len(key)), scope...), 0), key...)
}

// binaryID returns nil for text that is no id.
func binaryID(id string) []byte {
	parsed, err := uuid.Parse(id)
	if err != nil {
		return nil
	}
	return parsed[:]
}
