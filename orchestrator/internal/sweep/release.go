package sweep

import (
	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// Releases is the rule of erasure. An event names blobs on behalf of a holder: its
// job, its schedule, or the library. A job lets go of them when it is erased, a
// schedule when it is replaced or removed, and the library never.
//
// It maps each holder to the last event at which it let go.
type Releases map[string]uint64

// Apply takes the log's next event.
func (r Releases) Apply(e events.Event) {
	switch e.Data.(type) {
	case *api.JobErased, *api.ScheduleSet, *api.ScheduleRemoved:
		r[holder(e)] = e.Seq
	}
}

// Released reports whether what e names has been let go of by now. Another event
// may still hold the same blob.
func (r Releases) Released(e events.Event) bool { return r.released(mentionIn(e)) }

// mention is as much of an event as the rule needs.
type mention struct {
	holder string
	seq    uint64
}

func mentionIn(e events.Event) mention { return mention{holder(e), e.Seq} }

func (r Releases) released(m mention) bool { return m.seq < r[m.holder] }

func holder(e events.Event) string {
	switch data := e.Data.(type) {
	case *api.ScheduleSet:
		return data.Agent + "/" + data.Name
	case *api.ScheduleRemoved:
		return data.Agent + "/" + data.Name
	}
	return e.Job
}
