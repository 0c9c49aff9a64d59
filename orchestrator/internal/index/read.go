package index

import (
	"encoding/json"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// Job implements core.Past.
func (x *Index) Job(id string) (*api.Record, error) {
	return read(x, func(t *table) (*api.Record, error) { return t.record(binaryID(id)) })
}

// JobByKey implements core.Past.
func (x *Index) JobByKey(agent, key string) (*api.Record, error) {
	return read(x, func(t *table) (*api.Record, error) {
		id, err := t.get(scoped(keyRange, agent, []byte(key)))
		if id == nil {
			return nil, err
		}
		return t.record(id)
	})
}

// Walk visits the jobs that have a tag, newest first, from just before the job
// with the id before, if that is set, until visit returns false.
func (x *Index) Walk(tag Tag, before string, visit func(*api.Record) bool) error {
	return walk(x.view, tag, before, visit)
}

// Trail is a job, and the frames that hold its events, as of one head.
type Trail struct {
	Job    *api.Record // nil if there is no such job
	Frames []uint64
	Head   events.Head
}

// Trail returns where in the log a job's events are.
func (x *Index) Trail(id string) (Trail, error) {
	return read(x, func(t *table) (Trail, error) {
		at, err := t.place()
		if err != nil {
			return Trail{}, err
		}
		stored, err := t.job(binaryID(id))
		if err != nil {
			return Trail{}, err
		}
		job, err := stored.decode()
		return Trail{job, stored.frameNumbers(), at.Head}, err
	})
}

func (t *table) place() (at place, err error) {
	value, err := t.get([]byte(placeKey))
	if value != nil {
		err = json.Unmarshal(value, &at)
	}
	return at, err
}

// Tally reads every job, and returns the tally of the finished ones and the frame
// at which the index stood. It calls begun once later writes can no longer show.
func (x *Index) Tally(begun func()) (tally Tally, frame uint64, err error) {
	err = x.view(func(t *table) error {
		begun()
		at, err := t.place()
		if tally, frame = (Tally{}), at.Head.Frame; err != nil {
			return err
		}
		return t.ascend(jobKey(nil), nil, func(_, value []byte) (bool, error) {
			tally.toggle(parseJob(value))
			return true, nil
		})
	})
	return tally, frame, err
}
