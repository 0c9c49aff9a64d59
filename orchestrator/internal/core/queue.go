package core

import (
	"fmt"

	"github.com/google/btree"

	"github.com/kraal/kraal/orchestrator/api"
)

const degree = 16 // of every B-tree here

// queue finds the next job for a worker in logarithmic time. Agents take turns,
// the one served longest ago first; an agent's own jobs go by priority, then age.
//
// A job that is ready is on offer, unless it has a concurrency key. Then it
// waits at that key's gate, which offers only the first job for each sort of
// worker, and only while there is room for it.
type queue struct {
	offers lines
	gated  lines
	gates  map[pair]*gate

	rotation *btree.BTreeG[turn] // the agents with offers
	turns    map[string]uint64
	offered  counts // by agent
	running  counts // by agent
}

// line names an agent's jobs of one kind for one platform, or those at one gate
// that the same workers can run.
type line struct{ agent, name, platform string }

// place is a job's place in a line.
type place struct {
	priority int
	seq      uint64
	job      *api.Record
}

func (a place) outranks(b place) bool {
	return a.priority > b.priority || a.priority == b.priority && a.seq < b.seq
}

// lines holds none that is empty.
type lines struct {
	places map[line]*btree.BTreeG[place]
	spare  *btree.FreeListG[place]
}

func newLines() lines {
	return lines{map[line]*btree.BTreeG[place]{}, btree.NewFreeListG[place](btree.DefaultFreeListSize)}
}

// front returns the first place in a line; its job is nil if the line is empty.
func (ls lines) front(l line) (first place) {
	if places := ls.places[l]; places != nil {
		first, _ = places.Min()
	}
	return first
}

func (ls lines) change(l line, job *api.Record, sign int) {
	places := ls.places[l]
	if places == nil {
		places = btree.NewWithFreeListG(degree, place.outranks, ls.spare)
		ls.places[l] = places
	}
	if toggle(places, place{job.Priority, job.Seq, job}, sign); places.Len() == 0 {
		delete(ls.places, l)
	}
}

type gate struct {
	running int
	offers  map[line]*api.Record // nil where there is no room
}

type turn struct {
	last  uint64
	agent string
}

func (a turn) before(b turn) bool { return a.last < b.last || a.last == b.last && a.agent < b.agent }

func newQueue(turns map[string]uint64) *queue {
	return &queue{
		offers: newLines(), gated: newLines(), gates: map[pair]*gate{},
		rotation: btree.NewG(degree, turn.before), turns: turns, offered: counts{}, running: counts{},
	}
}

// next returns the job that a worker should take, or nil.
func (q *queue) next(kinds []string, platform string, rules Rules) *api.Record {
	var best place
	q.rotation.Ascend(func(t turn) bool {
		if q.running[t.agent] >= rules.runningLimit(t.agent) {
			return true
		}
		for _, kind := range kinds {
			for _, platform := range []string{"", platform} {
				if p := q.offers.front(line{t.agent, kind, platform}); p.job != nil && (best.job == nil || p.outranks(best)) {
					best = p
				}
			}
		}
		return best.job == nil
	})
	return best.job
}

// served sends an agent to the back of the rotation.
func (q *queue) served(agent string, seq uint64) {
	if _, waiting := q.rotation.Delete(turn{q.turns[agent], agent}); waiting {
		q.rotation.ReplaceOrInsert(turn{seq, agent})
	}
	q.turns[agent] = seq
}

func (q *queue) add(job *api.Record)    { q.change(job, +1) }
func (q *queue) remove(job *api.Record) { q.change(job, -1) }

func (q *queue) change(job *api.Record, sign int) {
	running := job.Status == api.Running
	ready := job.Status == api.Queued && job.ReadyAt.IsZero()
	if running {
		q.running.add(job.Agent, sign)
	}
	switch {
	case job.ConcurrencyKey != "" && (running || ready):
		q.changeGate(job, sign)
	case ready:
		q.changeOffer(job, sign)
	}
}

func (q *queue) changeGate(job *api.Record, sign int) {
	key := pair{job.Agent, job.ConcurrencyKey}
	if q.gates[key] == nil {
		q.gates[key] = &gate{offers: map[line]*api.Record{}}
	}
	g := q.gates[key]
	if job.Status == api.Running {
		g.running += sign
	} else {
		l := line{job.Agent, job.ConcurrencyKey, fmt.Sprint(job.Kind, job.Platforms)}
		q.gated.change(l, job, sign)
		if _, known := g.offers[l]; !known {
			g.offers[l] = nil
		}
	}
	for l, offer := range g.offers {
		if offer != nil {
			q.changeOffer(offer, -1)
		}
		switch first := q.gated.front(l).job; {
		case first == nil:
			delete(g.offers, l)
		case g.running < first.ConcurrencyLimit:
			g.offers[l] = first
			q.changeOffer(first, +1)
		default:
			g.offers[l] = nil
		}
	}
	if g.running == 0 && len(g.offers) == 0 {
		delete(q.gates, key)
	}
}

func (q *queue) changeOffer(job *api.Record, sign int) {
	if len(job.Platforms) == 0 {
		q.offers.change(line{job.Agent, job.Kind, ""}, job, sign)
	}
	for _, platform := range job.Platforms {
		q.offers.change(line{job.Agent, job.Kind, platform}, job, sign)
	}
	if n := q.offered.add(job.Agent, sign); n == 0 || n == sign {
		toggle(q.rotation, turn{q.turns[job.Agent], job.Agent}, sign)
	}
}

func toggle[T any](tree *btree.BTreeG[T], item T, sign int) {
	if sign > 0 {
		tree.ReplaceOrInsert(item)
	} else {
		tree.Delete(item)
	}
}

// counts holds no zeros.
type counts map[string]int

func (c counts) add(key string, n int) int {
	if n += c[key]; n == 0 {
		delete(c, key)
	} else {
		c[key] = n
	}
	return n
}
