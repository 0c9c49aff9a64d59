package index

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// Batch is all that changed between the index's head and a later one.
type Batch struct {
	Head    events.Head
	Ledger  json.RawMessage
	Library json.RawMessage // nil if it has not changed
	Jobs    []*api.Record
	Notices []Notice
}

// Notice is an entry in an agent's inbox.
type Notice struct {
	Agent  string
	Seq    uint64
	Job    string
	Status api.Status
}

// Write applies a batch, wholly or not at all.
func (x *Index) Write(b Batch) error {
	head, err := json.Marshal(b.Head)
	if err != nil {
		return err
	}
	puts := puts{}
	puts.add(metaBucket, []byte("layout"), []byte(layout))
	puts.add(metaBucket, []byte("head"), head)
	puts.add(metaBucket, []byte("ledger"), b.Ledger)
	if b.Library != nil {
		puts.add(metaBucket, []byte("library"), b.Library)
	}
	for _, n := range b.Notices {
		puts.add(inboxBucket, scoped(n.Agent, binary.BigEndian.AppendUint64(nil, n.Seq)), append(binaryID(n.Job), n.Status...))
	}
	return x.db.Update(func(tx *bolt.Tx) error {
		for _, name := range []string{metaBucket, jobsBucket, tagsBucket, keysBucket, inboxBucket} {
			if _, err := tx.CreateBucketIfNotExists([]byte(name)); err != nil {
				return err
			}
		}
		for _, job := range b.Jobs {
			if err := puts.addJob(tx, job); err != nil {
				return err
			}
		}
		return puts.apply(tx)
	})
}

// puts gathers what is to be stored, by bucket. bbolt splits a page only at
// commit, so keys that arrive out of order cost quadratic time.
type puts map[string][][2][]byte

func (p puts) add(bucket string, key, value []byte) {
	p[bucket] = append(p[bucket], [2][]byte{key, value})
}

func (p puts) addJob(tx *bolt.Tx, job *api.Record) error {
	id := binaryID(job.ID)
	value := bytes.NewBufferString(string(job.Status) + " ")
	if err := json.NewEncoder(value).Encode(job); err != nil {
		return err
	}
	p.add(jobsBucket, id, value.Bytes())
	p.add(tagsBucket, scoped(StatusTag(job.Status), id), nil)
	if was, _, known := bytes.Cut(tx.Bucket([]byte(jobsBucket)).Get(id), []byte(" ")); known {
		return tx.Bucket([]byte(tagsBucket)).Delete(scoped(StatusTag(api.Status(was)), id))
	}
	p.add(tagsBucket, scoped(AgentTag(job.Agent), id), nil)
	for _, skill := range slices.Concat(job.Plan...) {
		p.add(tagsBucket, scoped(SkillTag(skill), id), nil)
	}
	if job.Key != "" {
		p.add(keysBucket, scoped(job.Agent, []byte(job.Key)), id)
	}
	return nil
}

func (p puts) apply(tx *bolt.Tx) error {
	for name, entries := range p {
		slices.SortFunc(entries, func(a, b [2][]byte) int { return bytes.Compare(a[0], b[0]) })
		bucket := tx.Bucket([]byte(name))
		bucket.FillPercent = 0.9
		for _, entry := range entries {
			if err := bucket.Put(entry[0], entry[1]); err != nil {
				return err
			}
		}
	}
	return nil
}
