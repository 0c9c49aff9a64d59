package index

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"strings"

	"github.com/google/uuid"
	bolt "go.etcd.io/bbolt"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

const idSize = len(uuid.UUID{})

// view reads one bucket. An index that was never written has none.
func (x *Index) view(name string, read func(*bolt.Bucket) error) error {
	return x.db.View(func(tx *bolt.Tx) error {
		if bucket := tx.Bucket([]byte(name)); bucket != nil {
			return read(bucket)
		}
		return nil
	})
}

func record(tx *bolt.Tx, id []byte) (*api.Record, error) {
	_, data, found := bytes.Cut(tx.Bucket([]byte(jobsBucket)).Get(id), []byte(" "))
	if !found {
		return nil, nil
	}
	job := new(api.Record)
	if err := json.Unmarshal(data, job); err != nil {
		return nil, problem.New(problem.Damaged, "the index is damaged: %v", err).
			WithHint("run `kraal shutdown` and delete index.db in the data folder; it is rebuilt from the log")
	}
	return job, nil
}

// Job implements core.Past.
func (x *Index) Job(id string) (job *api.Record, err error) {
	err = x.view(jobsBucket, func(jobs *bolt.Bucket) (err error) {
		job, err = record(jobs.Tx(), binaryID(id))
		return err
	})
	return job, err
}

// JobByKey implements core.Past.
func (x *Index) JobByKey(agent, key string) (job *api.Record, err error) {
	err = x.view(keysBucket, func(keys *bolt.Bucket) (err error) {
		job, err = record(keys.Tx(), keys.Get(scoped(agent, []byte(key))))
		return err
	})
	return job, err
}

// Walk visits the jobs that have a tag, newest first, from just before the job
// with the id before, if that is set, until visit returns false.
func (x *Index) Walk(tag Tag, before string, visit func(*api.Record) bool) error {
	bucket, prefix := tagsBucket, scoped(tag, nil)
	if tag == All {
		bucket, prefix = jobsBucket, nil
	}
	end := binaryID(before)
	if end == nil {
		end = uuid.Max[:]
	}
	return x.view(bucket, func(b *bolt.Bucket) error {
		cursor := b.Cursor()
		key, _ := cursor.Seek(append(bytes.Clone(prefix), end...))
		if key == nil {
			key, _ = cursor.Last()
		} else {
			key, _ = cursor.Prev()
		}
		for ; key != nil && bytes.HasPrefix(key, prefix); key, _ = cursor.Prev() {
			job, err := record(b.Tx(), key[len(prefix):])
			if err != nil || job != nil && !visit(job) {
				return err
			}
		}
		return nil
	})
}

// Suffixed returns up to limit ids that end in suffix, of one agent's jobs or,
// for "", of all. It reads every such id, but no record.
func (x *Index) Suffixed(agent, suffix string, limit int) (ids []string, err error) {
	prefix := scoped(AgentTag(agent), nil)
	if agent == "" {
		prefix = []byte(AgentTag(""))
	}
	digits := strings.ReplaceAll(suffix, "-", "")
	tail, _ := hex.DecodeString(digits[len(digits)%2:]) // a quick first test; the text decides
	err = x.view(tagsBucket, func(tags *bolt.Bucket) error {
		cursor := tags.Cursor()
		for key, _ := cursor.Seek(prefix); bytes.HasPrefix(key, prefix) && len(ids) < limit; key, _ = cursor.Next() {
			if bytes.HasSuffix(key, tail) {
				if id := uuid.UUID(key[len(key)-idSize:]).String(); strings.HasSuffix(id, suffix) {
					ids = append(ids, id)
				}
			}
		}
		return nil
	})
	return ids, err
}

// Notices returns up to limit of an agent's notices after the event cursor.
func (x *Index) Notices(agent string, cursor uint64, limit int) (notices []Notice, err error) {
	prefix := scoped(agent, nil)
	err = x.view(inboxBucket, func(inbox *bolt.Bucket) error {
		c := inbox.Cursor()
		key, value := c.Seek(scoped(agent, binary.BigEndian.AppendUint64(nil, min(cursor, math.MaxUint64-1)+1)))
		for ; bytes.HasPrefix(key, prefix) && len(notices) < limit; key, value = c.Next() {
			notices = append(notices, Notice{
				Agent: agent, Seq: binary.BigEndian.Uint64(key[len(prefix):]),
				Job: uuid.UUID(value[:idSize]).String(), Status: api.Status(value[idSize:]),
			})
		}
		return nil
	})
	return notices, err
}
