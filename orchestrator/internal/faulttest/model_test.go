package faulttest

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/kraal/kraal/orchestrator/api"
)

type verb string

const (
	submit verb = "submit"
	show   verb = "show"
	halt   verb = "stop"
	wait   verb = "wait"
)

// question is a call about the job with an id. That of a submission is a proposal.
type question struct {
	verb verb
	id   string
}

// answer is the job as a call returned it. The zero answer is "no such job".
type answer struct {
	id      string
	version int
	status  api.Status
	unknown bool // the call failed, and may or may not have taken effect
}

// known is the state of one story's job on an imagined single server: what was
// last said of it. Workers move the job on unseen, but never back.
type known struct {
	answer
	stopAsked bool
}

// step reports whether that server could give an answer, and its state after.
func (k known) step(q question, a answer) (bool, known) {
	if q.verb == submit {
		k.id = cmp.Or(k.id, q.id)
		return a.unknown || a.id == k.id, k
	} else if q.id != k.id {
		return a.unknown || a == answer{}, k
	}
	k.stopAsked = k.stopAsked || q.verb == halt
	switch {
	case a.unknown:
		return true, k
	case a.id != k.id, a.version < k.version:
		return false, k
	case (a.version == k.version || k.status.Finished()) && a.status != k.status:
		return false, k
	case a.status == api.Stopped && !k.stopAsked:
		return false, k
	case (q.verb == halt || q.verb == wait) && !a.status.Finished():
		return false, k
	}
	k.answer = a
	return true, k
}

// withReads adds a read for each submission. One that was resent takes effect at
// one moment, and returns the job as it is at another.
func withReads(calls []porcupine.Operation) []porcupine.Operation {
	all := slices.Clone(calls)
	for _, call := range calls {
		if a := call.Output.(answer); call.Input.(question).verb == submit && !a.unknown {
			call.Input = question{show, a.id}
			all = append(all, call)
		}
	}
	return all
}

// checkLinearizable requires an order of each story's calls that the single server
// could have seen, and in which no call comes before one that had already returned.
func checkLinearizable(h *history) error {
	model := porcupine.Model{
		Init: func() any { return known{} },
		Step: func(state, q, a any) (bool, any) { return state.(known).step(q.(question), a.(answer)) },
	}
	for _, s := range h.stories {
		if !porcupine.CheckOperations(model, withReads(s.calls)) {
			var calls strings.Builder
			for _, call := range s.calls {
				fmt.Fprintf(&calls, "\n%s to %s: %v gave %+v", time.Duration(call.Call), time.Duration(call.Return), call.Input, call.Output)
			}
			return fmt.Errorf("the calls about task %d are not linearizable:%s", s.N, &calls)
		}
	}
	return nil
}
