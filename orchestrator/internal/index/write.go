package index

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// Batch is all that changed between the index's head and a later one.
type Batch struct {
	Head    events.Head
	Ledger  json.RawMessage
	Library json.RawMessage // nil if it has not changed
	Jobs    []Changed
	Notices []Notice
}

// Changed is a job's latest record, and the frames with its events since the
// index's head.
type Changed struct {
	*api.Record
	Frames []uint64
}

// Write applies a batch, wholly or not at all.
func (x *Index) Write(b Batch) error {
	slices.SortFunc(b.Jobs, func(a, b Changed) int { return strings.Compare(a.ID, b.ID) })
	return x.healing(func(f *file) error {
		x.changing.Lock()
		defer x.changing.Unlock()
		if f != x.file.Load() {
			return damaged("it has been replaced")
		}
		w := writer{place: *x.place.Load()}
		err := f.update(func(t *table) error { return w.write(t, b) })
		if err == nil {
			x.place.Store(new(w.place))
		}
		return err
	})
}

// smallJob is about the size of the entry of a job that does nothing.
const smallJob = 512

// writer turns one batch into changes. It gathers them by range, in which jobs in
// the order of their ids leave little to sort.
type writer struct {
	place
	encoder                         jobEncoder
	jobs, byAgent, byStatus, others []change
	listings                        []byte
}

func (w *writer) write(t *table, b Batch) error {
	w.jobs, w.byAgent, w.byStatus = make([]change, 0, len(b.Jobs)), make([]change, 0, len(b.Jobs)), make([]change, 0, len(b.Jobs))
	w.encoder.buffer.Grow(len(b.Jobs) * smallJob)
	for _, job := range b.Jobs {
		if err := w.addJob(t, job); err != nil {
			return err
		}
	}
	inbox := make([]change, len(b.Notices))
	for i, notice := range b.Notices {
		inbox[i] = notice.change()
	}
	listed, err := w.add(t, w.listings)
	if err != nil {
		return err
	}
	w.Head = b.Head
	at, err := json.Marshal(w.place)
	if err != nil {
		return err
	}
	meta := []change{{key: []byte(placeKey), value: at}, {key: []byte(ledgerKey), value: b.Ledger}}
	library, err := replaceLibrary(t, b.Library)
	if err != nil {
		return err
	}
	for _, changes := range [][]change{meta, inbox, w.jobs, library, listed, w.others, w.byAgent, w.byStatus} {
		if err := t.apply(changes); err != nil {
			return damaged(err)
		}
	}
	return nil
}

// replaceLibrary returns the changes that store a library, unless it is nil. It is
// kept in pieces, since a change to any entry writes its neighbours again.
func replaceLibrary(t *table, library []byte) (changes []change, err error) {
	if library == nil {
		return nil, nil
	}
	next := func() []byte { return binary.BigEndian.AppendUint32([]byte{libraryRange}, uint32(len(changes))) }
	for piece := range slices.Chunk(library, blockSize) {
		changes = append(changes, change{key: next(), value: piece})
	}
	err = t.ascend([]byte{libraryRange}, next()[1:], func(_, _ []byte) (bool, error) {
		changes = append(changes, change{key: next(), deleted: true})
		return true, nil
	})
	return changes, err
}

func (w *writer) addJob(t *table, job Changed) (err error) {
	id := binaryID(job.ID)
	if id == nil {
		return fmt.Errorf("event %d gives a job the id %.64q", job.Seq, job.ID)
	}
	var old storedJob
	if job.Seq <= w.Head.Events {
		if old, err = t.job(id); err != nil {
			return err
		}
	}
	value, err := w.encoder.value(job.Record, old.frames, job.Frames)
	if err != nil {
		return err
	}
	w.jobs = append(w.jobs, change{key: jobKey(id), value: value})
	tagged := func(tag Tag) change { return change{key: scoped(tagRange, tag, id)} }
	if old.status != job.Status {
		w.byStatus = append(w.byStatus, tagged(StatusTag(job.Status)))
	}
	for _, status := range []api.Status{old.status, job.Status} {
		if tag := outcomeTag(job.Agent, status); tag != "" && old.status != job.Status {
			w.others = append(w.others, change{key: tagged(tag).key, deleted: status == old.status})
		}
	}
	for skill, digest := range job.Pins {
		w.others = append(w.others, tagged(SkillTag(skill)), tagged(versionTag(skill, digest)))
	}
	if old.record != nil {
		if old.status != job.Status {
			w.byStatus = append(w.byStatus, change{key: tagged(StatusTag(old.status)).key, deleted: true})
		}
		return nil
	}
	w.listings = append(append(w.listings, id...), agentHash(job.Agent)...)
	w.byAgent = append(w.byAgent, tagged(AgentTag(job.Agent)))
	for _, skill := range slices.Concat(job.Plan...) {
		w.others = append(w.others, tagged(SkillTag(skill)))
	}
	if job.Key != "" {
		w.others = append(w.others, change{key: scoped(keyRange, job.Agent, []byte(job.Key)), value: id})
	}
	return nil
}
