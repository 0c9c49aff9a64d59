// Package sweep frees the chunks of the blob store that nothing needs.
//
// A chunk is needed while any event holds it, as Releases has it. Forks, respawns
// and dependants name what they inherit in events of their own, and no new event
// can inherit from an erased job, so what one prefix of the log does not need,
// none will.
//
// A chunk that no event names is an upload. It is kept for UploadLife, and for
// as long as any claim that may have made it is in force.
package sweep

import (
	"context"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// UploadLife is how long a client has between the start of an upload and the
// command that names it.
const UploadLife = 24 * time.Hour

// Garbage returns the chunks that can be erased at the given time, oldest
// first: in that order, a blob's list of chunks outlives them.
func Garbage(ctx context.Context, log *stream.Log, blobs *stream.Blobs, now time.Time) ([]stream.Stored, error) {
	// The store first: every event that names these chunks by now is then read.
	var stored []stream.Stored
	present := map[uint64]bool{}
	err := blobs.Inventory(ctx, func(c stream.Stored) { stored, present[c.At] = append(stored, c), true })
	if err != nil {
		return nil, err
	}
	u, err := readUses(ctx, log)
	if err != nil {
		return nil, err
	}
	needed := map[uint64]bool{} // false for a chunk that is named and no longer needed
	mark := func(blob events.Blob, need bool) error {
		if !need && !present[blob.At] {
			return nil
		}
		locations, err := blobs.Locations(ctx, blob)
		for _, at := range locations {
			needed[at] = needed[at] || need
		}
		// Nobody can read a blob whose list is unreadable, so it protects nothing.
		if problem.Is(err, problem.Damaged) || problem.Is(err, problem.Invalid) {
			needed[blob.At], err = needed[blob.At] || need, nil
		}
		return err
	}
	for blob, mentions := range u.mentions {
		if err := mark(blob, slices.ContainsFunc(mentions, func(m mention) bool { return !u.releases.released(m) })); err != nil {
			return nil, err
		}
	}
	horizon := now.Add(-UploadLife)
	for _, since := range u.claims {
		if since.Before(horizon) {
			horizon = since
		}
	}
	var garbage []stream.Stored
	for _, c := range stored {
		if need, named := needed[c.At]; !need && (named || c.Time.Before(horizon)) {
			garbage = append(garbage, c)
		}
	}
	return garbage, nil
}

// uses is who needs each blob that the log names.
type uses struct {
	mentions map[events.Blob][]mention
	releases Releases
	claims   map[string]time.Time // when each running job was claimed
}

func readUses(ctx context.Context, log *stream.Log) (*uses, error) {
	u := &uses{map[events.Blob][]mention{}, Releases{}, map[string]time.Time{}}
	end, err := log.End(ctx)
	if err != nil {
		return nil, err
	}
	_, err = log.Replay(ctx, events.Head{}, end, func(f *events.Frame, _ events.Head) error {
		for _, e := range f.Events {
			u.apply(e)
		}
		return nil
	})
	return u, err
}

func (u *uses) apply(e events.Event) {
	switch e.Data.(type) {
	case *api.JobClaimed:
		u.claims[e.Job] = e.Time
	case *api.JobRequeued, *api.JobParked, *api.JobDelegated, *api.JobStalled, *api.JobSucceeded, *api.JobFailed, *api.JobStopped:
		delete(u.claims, e.Job)
	}
	u.releases.Apply(e)
	for _, blob := range events.BlobsIn(e.Data) {
		u.mentions[blob] = append(u.mentions[blob], mentionIn(e))
	}
}
