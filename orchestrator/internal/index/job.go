package index

import (
	"bytes"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/binary"
	"encoding/hex"
	"time"

	"github.com/goccy/go-json"

	"github.com/kraal/kraal/orchestrator/api"
)

// storedJob is a job's entry: its status, the frames that hold its events as
// varints, and its record in JSON. No frame is numbered 0, so NULs part the three.
type storedJob struct {
	status         api.Status
	frames, record []byte
}

// jobEncoder makes entries' values in one buffer, which serves until reset.
type jobEncoder struct {
	buffer  bytes.Buffer
	records *json.Encoder
	record  shortcut
}

// shortcut has a record's JSON. The encoder takes as long to learn by reflection
// that these three times are zero as to write all the rest.
type shortcut struct {
	*api.Record
	ReadyAt    *time.Time `json:"ready_at,omitempty"`
	StartedAt  *time.Time `json:"started_at,omitempty"`
	FinishedAt *time.Time `json:"finished_at,omitempty"`
}

func unlessZero(t *time.Time) *time.Time {
	if t.IsZero() {
		return nil
	}
	return t
}

func (e *jobEncoder) reset() { e.buffer.Reset() }

// value returns the entry of a job whose events are in the frames earlier, which
// are already varints, and later.
func (e *jobEncoder) value(job *api.Record, earlier []byte, later []uint64) ([]byte, error) {
	start := e.buffer.Len()
	head := append(append(append(e.buffer.AvailableBuffer(), job.Status...), 0), earlier...)
	for _, frame := range later {
		head = binary.AppendUvarint(head, frame)
	}
	if e.buffer.Write(append(head, 0)); e.records == nil {
		e.records = json.NewEncoder(&e.buffer)
	}
	e.record = shortcut{job, unlessZero(&job.ReadyAt), unlessZero(&job.StartedAt), unlessZero(&job.FinishedAt)}
	err := e.records.Encode(&e.record)
	return e.buffer.Bytes()[start:], err
}

// parseJob returns the zero storedJob for nil.
func parseJob(value []byte) storedJob {
	status, rest, _ := bytes.Cut(value, []byte{0})
	frames, record, _ := bytes.Cut(rest, []byte{0})
	return storedJob{api.Status(status), frames, record}
}

func (t *table) job(id []byte) (storedJob, error) {
	value, err := t.get(jobKey(id))
	return parseJob(value), err
}

// record returns nil if there is no such job.
func (t *table) record(id []byte) (*api.Record, error) {
	stored, err := t.job(id)
	if err != nil {
		return nil, err
	}
	return stored.decode()
}

// decode returns nil for the zero storedJob.
func (s storedJob) decode() (*api.Record, error) {
	if s.record == nil {
		return nil, nil
	}
	job := new(api.Record)
	return job, json.Unmarshal(s.record, job)
}

func (s storedJob) frameNumbers() (numbers []uint64) {
	for rest := s.frames; len(rest) > 0; {
		number, n := binary.Uvarint(rest)
		numbers, rest = append(numbers, number), rest[n:]
	}
	return numbers
}

// Tally stands for a set of finished jobs: the XOR of their records' SHA-256s,
// so that jobs can join and leave it in any order.
type Tally [sha256.Size]byte

// toggle adds a job, or takes one out again.
func (t *Tally) toggle(job storedJob) {
	if job.status.Finished() {
		sum := sha256.Sum256(job.record)
		subtle.XORBytes(t[:], t[:], sum[:])
	}
}

func (t Tally) String() string { return hex.EncodeToString(t[:]) }

// walk visits the jobs that have a tag, newest first, from just before the job
// with the id before, if that is set, until visit returns false. It reads a page
// at a time through view, and calls visit outside it.
func walk(view func(func(*table) error) error, tag Tag, before string, visit func(*api.Record) bool) error {
	prefix := scoped(tagRange, tag, nil)
	if tag == All {
		prefix = jobKey(nil)
	}
	end := binaryID(before)
	if end == nil {
		end = bytes.Repeat([]byte{0xff}, idSize+1)
	}
	for size := 16; ; size = min(2*size, 1024) {
		var page []*api.Record
		err := view(func(t *table) error {
			page = nil
			return t.descend(prefix, end, func(id, _ []byte) (bool, error) {
				job, err := t.record(id)
				if job != nil {
					page = append(page, job)
				}
				return len(page) < size, err
			})
		})
		if err != nil {
			return err
		}
		for _, job := range page {
			if !visit(job) {
				return nil
			}
		}
		if len(page) < size {
			return nil
		}
		end = binaryID(page[size-1].ID)
	}
}
