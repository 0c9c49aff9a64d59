// Package audit reads, questions and proves the history. It needs only an
// auditor's right to read, and runs no job.
//
// Verify, StateAt and SkillImpact take nothing on the server's word: they read the
// log from its first event, check its roots, and apply the rules that the server
// uses. The first two keep finished jobs on disk rather than in memory, and the last
// follows only the jobs that could use the skill. What concerns one job starts from
// the server's index, and a bundle adds the proofs.
package audit

import (
	"context"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// Progress is told, after each frame of a long task, how many of how many are done.
type Progress func(task string, done, total uint64)

// Report tells p, unless that is nil.
func (p Progress) Report(task string, done, total uint64) {
	if p != nil {
		p(task, done, total)
	}
}

// history is an api.History with its events decoded.
type history struct {
	job    *api.Record
	events []events.Event
	head   events.Head
}

func readHistory(ctx context.Context, client *orchestrator.Client, id string) (history, error) {
	reply, err := orchestrator.Call(ctx, client, api.ShowHistory, api.JobID{ID: id})
	h := history{reply.Job, make([]events.Event, len(reply.Events)), reply.Head}
	for i := 0; i < len(h.events) && err == nil; i++ {
		h.events[i], err = client.Log().Schema().Decode(reply.Events[i])
	}
	return h, err
}

// replayLibrary returns the library as of head, without reading any job's events.
// It calls before, unless that is nil, with each event and the library before it.
func replayLibrary(ctx context.Context, client *orchestrator.Client, head events.Head, before func(*library.State, events.Event)) (*library.State, error) {
	lib := library.NewState()
	return lib, client.Log().ReplayFamily(ctx, api.LibraryFamily, head.Latest[api.LibraryFamily], func(f *events.Frame) error {
		for _, e := range f.Events {
			if before != nil {
				before(lib, e)
			}
			if err := lib.Apply(e); err != nil {
				return err
			}
		}
		return nil
	})
}
