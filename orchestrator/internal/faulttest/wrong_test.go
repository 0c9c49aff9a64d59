package faulttest

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/anishathalye/porcupine"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

func event(job, actor string, data events.Payload) events.Event {
	return events.Event{Job: job, Actor: actor, Type: data.EventType(), Data: data}
}

func spill(v any) events.Spill[json.RawMessage] {
	return events.Spill[json.RawMessage]{Value: must(json.Marshal(v))}
}

func checkpoint(worker string, m mark) events.Event {
	return event("a", worker, &api.JobCheckpointed{State: spill(map[string]mark{"state": m})})
}

func success(worker string, claim int) events.Event {
	return event("a", worker, &api.JobSucceeded{Result: spill(mark{Claim: claim})})
}

func call(from, to int64, v verb, id string, a answer) porcupine.Operation {
	return porcupine.Operation{Call: from, Return: to, Input: question{v, id}, Output: a}
}

// soundHistory has a job that loses its first worker, and one that is stopped.
func soundHistory() *history {
	created := func(title string) *api.JobCreated {
		return &api.JobCreated{Spec: api.Spec{Agent: "narrow", Title: title, Policy: api.Policy{ConcurrencyKey: "gate", ConcurrencyLimit: 1}}}
	}
	h := &history{limits: map[string]int{"narrow": 1}}
	h.log = []events.Event{
		0: event("a", "client", created("0")),
		1: event("b", "client", created("1")),
		2: event("a", "w1", &api.JobClaimed{Claim: 1, Worker: "w1"}),
		3: checkpoint("w1", mark{Claim: 1, Stage: 1}),
		4: event("a", "kraal", &api.JobRequeued{Cause: api.Lost}),
		5: event("a", "w2", &api.JobClaimed{Claim: 2, Worker: "w2"}),
		6: checkpoint("w2", mark{Claim: 2, Stage: 2}),
		7: checkpoint("w2", mark{Claim: 2, Stage: 2}),
		8: success("w2", 2),
		9: event("b", "w1", &api.JobClaimed{Claim: 1, Worker: "w1"}),
	}
	h.log = append(h.log, event("b", "client", &api.JobStopped{}))
	h.stories = []*story{
		{task: task{N: 0, Stages: 2}, calls: []porcupine.Operation{
			call(0, 3, submit, "a", answer{id: "a", version: 1, status: api.Queued}),
			call(1, 4, submit, "rival", answer{id: "a", version: 2, status: api.Running}),
			call(2, 5, show, "a", answer{}),
			call(6, 7, wait, "a", answer{id: "a", version: 8, status: api.Succeeded}),
		}},
		{task: task{N: 1}, calls: []porcupine.Operation{
			call(0, 1, submit, "b", answer{id: "b", version: 1, status: api.Queued}),
			call(2, math.MaxInt64, halt, "b", answer{unknown: true}),
			call(3, 4, show, "b", answer{id: "b", version: 3, status: api.Stopped}),
		}},
	}
	h.trails = map[string]string{"a": h.stories[0].trail()}
	return h
}

func TestEachCheckRefusesAWrongHistory(t *testing.T) {
	for name, check := range checks() {
		if err := check(soundHistory()); err != nil {
			t.Errorf("%s refuses a sound history: %v", name, err)
		}
	}
	insert := func(at int, e events.Event) func(*history) {
		return func(h *history) { h.log = slices.Insert(h.log, at, e) }
	}
	replace := func(at int, with ...events.Event) func(*history) {
		return func(h *history) { h.log = slices.Replace(h.log, at, at+1, with...) }
	}
	told := func(v verb, id string, a answer) func(*history) {
		return func(h *history) { h.stories[0].calls = append(h.stories[0].calls, call(8, 9, v, id, a)) }
	}
	sound := soundHistory().log
	for name, c := range map[string]struct {
		check, want string
		spoil       func(*history)
	}{
		"a lost job":         {"outcomes", "0 jobs", replace(0)},
		"a job made twice":   {"outcomes", "2 jobs", insert(1, event("c", "client", sound[0].Data))},
		"no outcome":         {"outcomes", "0 outcomes", replace(8)},
		"two outcomes":       {"outcomes", "2 outcomes", insert(9, sound[8])},
		"a changed outcome":  {"outcomes", "a client was told", replace(10, event("b", "w1", &api.JobSucceeded{}))},
		"a failure":          {"outcomes", "without cause", func(h *history) { h.log[8].Data, h.stories[0].calls = &api.JobFailed{}, nil }},
		"a lost artifact":    {"outcomes", "artifact", func(h *history) { clear(h.trails) }},
		"a stage done twice": {"outcomes", "artifact", func(h *history) { h.trails["a"] += h.stories[0].entry(2) }},

		"too many of an agent": {"limits", "the agent", insert(3, sound[9])},
		"too many of a key":    {"limits", "the key", func(h *history) { insert(3, sound[9])(h); clear(h.limits) }},

		"two claims at once":        {"fences", "out of turn", replace(4)},
		"a write between claims":    {"fences", "stale", insert(5, checkpoint("w1", mark{Claim: 1, Stage: 2}))},
		"an old claim's checkpoint": {"fences", "stale", replace(6, checkpoint("w2", mark{Claim: 1, Stage: 2}))},
		"an old claim's result":     {"fences", "stale", replace(8, success("w2", 1))},
		"an old worker's step":      {"fences", "stale", insert(6, event("a", "w1", &api.StepFinished{Step: 1}))},
		"a resend recorded":         {"fences", "twice", insert(4, sound[3])},
		"a lost checkpoint":         {"fences", "follows", replace(3)},

		"a stale read":        {"linearizable", "task 0", told(show, "a", answer{id: "a", version: 2, status: api.Running})},
		"a job gone":          {"linearizable", "task 0", told(show, "a", answer{})},
		"two jobs for a key":  {"linearizable", "task 0", told(submit, "c", answer{id: "c", version: 9, status: api.Succeeded})},
		"a stop after an end": {"linearizable", "task 0", told(halt, "a", answer{id: "a", version: 9, status: api.Stopped})},
		"a stop foreseen":     {"linearizable", "task 1", func(h *history) { h.stories[1].calls[1].Call = 5 }},
	} {
		h := soundHistory()
		c.spoil(h)
		if err := checks()[c.check](h); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: %s gave %v, want an error with %q", name, c.check, err, c.want)
		}
	}
}
