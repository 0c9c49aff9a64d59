// Package core holds every rule about jobs. Decide turns a command into events,
// and Apply folds an event into the state. Neither touches a disk, a clock or
// the network, and Apply reads no settings, so one log always yields one state.
//
// Records are immutable. The queue, the timers and the other indexes are
// functions of the records and the ledger, and are never stored.
package core

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/google/btree"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// Past looks up the finished jobs that a State has forgotten. Both methods
// return nil for a job that does not exist.
type Past interface {
	Job(id string) (*api.Record, error)
	JobByKey(agent, key string) (*api.Record, error)
}

// Ledger is the part of the state that is neither a job nor the library.
type Ledger struct {
	Seq        uint64    `json:"seq"`
	LibrarySeq uint64    `json:"library_seq"`
	Time       time.Time `json:"time"`
	Newest     string    `json:"newest,omitempty"` // the greatest id of any job

	Totals    map[api.Status]int          `json:"totals"`
	Turns     map[string]uint64           `json:"turns"` // the event of each agent's latest claim
	Schedules map[string]*api.ScheduleSet `json:"schedules"`
	Days      map[string]Day              `json:"days,omitempty"`   // by agent
	Dreams    map[string]Dreams           `json:"dreams,omitempty"` // by agent
	Access    Access                      `json:"access"`
	Requests  []request                   `json:"requests,omitempty"` // recent ones, oldest first
}

type request struct {
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
}

// State is what the log adds up to. Many may read it at once, or one write.
type State struct {
	Ledger
	Library *library.State

	past       Past
	jobs       map[string]*api.Record // the unfinished, and the finished not yet forgotten
	keys       map[pair]string        // agent and idempotency key to job
	requests   map[string]bool
	queue      *queue
	timers     *btree.BTreeG[timer]
	dependants sets // job to those that wait to start after it
	claims     sets // worker to the jobs that it runs

	deciders sync.Pool // each holds a record, which is too much to allocate for every command
	passive  bool      // it keeps no queue, timers or claims
}

// Passive spares a new state the indexes that only decisions need. Applying
// events to it gives the same records and snapshots.
func (s *State) Passive() { s.passive = true }

type pair struct{ agent, name string }

// Snapshot is a State as it is stored. The zero Snapshot is that of an empty log.
type Snapshot struct {
	Ledger, Library json.RawMessage
	Jobs            []*api.Record // the unfinished ones
}

// NewState returns the state that snapshot was taken of.
func NewState(snapshot Snapshot, past Past) (*State, error) {
	s := &State{
		Ledger:  Ledger{Totals: map[api.Status]int{}, Turns: map[string]uint64{}, Schedules: map[string]*api.ScheduleSet{}},
		Library: library.NewState(),
		past:    past, jobs: make(map[string]*api.Record, len(snapshot.Jobs)), keys: map[pair]string{}, requests: map[string]bool{},
		timers: btree.NewG(degree, timer.before), dependants: sets{}, claims: sets{},
	}
	if snapshot.Ledger != nil {
		if err := json.Unmarshal(snapshot.Ledger, &s.Ledger); err != nil {
			return nil, err
		}
	}
	if snapshot.Library != nil {
		if err := json.Unmarshal(snapshot.Library, s.Library); err != nil {
			return nil, err
		}
	}
	s.deciders.New = func() any { return new(decider) }
	s.queue = newQueue(s.Turns)
	for _, r := range s.Requests {
		s.requests[r.ID] = true
	}
	for key, schedule := range s.Schedules {
		s.putSchedule(key, schedule)
	}
	for _, job := range snapshot.Jobs {
		s.put(job)
	}
	return s, nil
}

// Snapshot returns the state without its finished jobs.
func (s *State) Snapshot() (snapshot Snapshot, err error) {
	if snapshot.Ledger, err = json.Marshal(s.Ledger); err != nil {
		return snapshot, err
	}
	snapshot.Library, err = json.Marshal(s.Library)
	snapshot.Jobs = slices.Collect(s.Unfinished())
	return snapshot, err
}

// Digest returns a SHA-256 that equal snapshots share.
func (s Snapshot) Digest() (string, error) {
	slices.SortFunc(s.Jobs, oldestFirst)
	hash := sha256.New()
	hash.Write(s.Ledger)
	hash.Write(s.Library)
	for _, job := range s.Jobs {
		if err := json.NewEncoder(hash).Encode(job); err != nil {
			return "", err
		}
	}
	return hex.EncodeToString(hash.Sum(nil)), nil
}

// Job returns a job, remembered or forgotten, or nil if there is none.
func (s *State) Job(id string) (*api.Record, error) {
	if id > s.Newest { // as for nearly every job that is being submitted
		return nil, nil
	} else if job := s.jobs[id]; job != nil {
		return job, nil
	}
	return s.past.Job(id)
}

// JobByKey returns the agent's job with that idempotency key, or nil.
func (s *State) JobByKey(agent, key string) (*api.Record, error) {
	if id, ok := s.keys[pair{agent, key}]; ok {
		return s.jobs[id], nil
	}
	return s.past.JobByKey(agent, key)
}

// Remembered returns the job if it is in memory, or nil.
func (s *State) Remembered(id string) *api.Record { return s.jobs[id] }

// Unfinished yields the jobs that have not ended, in no order.
func (s *State) Unfinished() iter.Seq[*api.Record] {
	return func(yield func(*api.Record) bool) {
		for _, job := range s.jobs {
			if !job.Status.Finished() && !yield(job) {
				return
			}
		}
	}
}

// Claims returns the jobs that a worker is running, oldest first.
func (s *State) Claims(worker string) []*api.Record {
	return s.claimed(worker, func(*api.Record) bool { return true })
}

// Granted returns those of a worker's claims that one poll of its was given.
func (s *State) Granted(worker, poll string) []*api.Record {
	return s.claimed(worker, func(job *api.Record) bool { return job.Claim.Poll == poll })
}

func (s *State) claimed(worker string, keep func(*api.Record) bool) (jobs []*api.Record) {
	for id := range s.claims[worker] {
		if job := s.jobs[id]; keep(job) {
			jobs = append(jobs, job)
		}
	}
	slices.SortFunc(jobs, oldestFirst)
	return jobs
}

func oldestFirst(a, b *api.Record) int { return cmp.Compare(a.Seq, b.Seq) }

// Forget drops job from memory if it is finished and still the latest record.
// Call it once the state's Past knows that record.
func (s *State) Forget(job *api.Record) {
	if job.Status.Finished() && s.jobs[job.ID] == job {
		delete(s.jobs, job.ID)
		delete(s.keys, pair{job.Agent, job.Key})
	}
}

// put makes job the latest record, and brings every index in line with it.
func (s *State) put(job *api.Record) { s.replace(s.jobs[job.ID], job) }

// replace is put for a caller who has the record that is in memory, or nil.
func (s *State) replace(old, job *api.Record) {
	if old != nil {
		if !s.passive {
			s.queue.remove(old)
			s.timers.Delete(timer{at: old.ReadyAt, job: old.ID})
			s.timers.Delete(timer{job: old.ID})
			s.claims.remove(old.Claim.Worker, old.ID)
		}
		for _, earlier := range awaited(old) {
			s.dependants.remove(earlier, old.ID)
		}
	}
	s.jobs[job.ID] = job
	if job.Key != "" {
		s.keys[pair{job.Agent, job.Key}] = job.ID
	}
	if job.Status == api.Waiting {
		for _, earlier := range awaited(job) {
			s.dependants.add(earlier, job.ID)
		}
	}
	if s.passive {
		return
	}
	s.queue.add(job)
	if at, needed := s.attention(job); needed {
		s.timers.ReplaceOrInsert(timer{at: at, job: job.ID})
	}
	if job.Status == api.Running {
		s.claims.add(job.Claim.Worker, job.ID)
	}
}

// sets maps a key to a set that is never empty.
type sets map[string]map[string]struct{}

func (s sets) add(key, member string) {
	if s[key] == nil {
		s[key] = map[string]struct{}{}
	}
	s[key][member] = struct{}{}
}

func (s sets) remove(key, member string) {
	if delete(s[key], member); len(s[key]) == 0 {
		delete(s, key)
	}
}

// with sets a key in a map that may be nil.
func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
