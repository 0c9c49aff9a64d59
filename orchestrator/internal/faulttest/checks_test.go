package faulttest

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// history is all that a run leaves to be checked.
type history struct {
	stories []*story
	log     []events.Event    // of the jobs that are tasks
	trails  map[string]string // by job: its artifact, as read at the end
	limits  map[string]int    // by agent
}

func checks() map[string]func(*history) error {
	return map[string]func(*history) error{
		"outcomes": checkOutcomes, "limits": checkLimits, "fences": checkFences, "linearizable": checkLinearizable,
	}
}

// outcomeOf returns how an event ends its job, or "".
func outcomeOf(e events.Event) api.Status {
	switch e.Data.(type) {
	case *api.JobSucceeded:
		return api.Succeeded
	case *api.JobFailed:
		return api.Failed
	case *api.JobStopped:
		return api.Stopped
	}
	return ""
}

func endsClaim(e events.Event) bool {
	_, requeued := e.Data.(*api.JobRequeued)
	return requeued || outcomeOf(e) != ""
}

// checkOutcomes requires each task to be one job with one end, which is the one
// that clients were told of, and the files that go with it. No task fails.
func checkOutcomes(h *history) error {
	jobs, ends := map[string][]string{}, map[string][]events.Event{}
	for _, e := range h.log {
		if created, ok := e.Data.(*api.JobCreated); ok {
			jobs[created.Title] = append(jobs[created.Title], e.Job)
		} else if outcomeOf(e) != "" {
			ends[e.Job] = append(ends[e.Job], e)
		}
	}
	for _, s := range h.stories {
		ids := jobs[strconv.Itoa(s.N)]
		if len(ids) != 1 {
			return fmt.Errorf("task %d was acknowledged, and the log has %d jobs for it", s.N, len(ids))
		}
		id := ids[0]
		if len(ends[id]) != 1 {
			return fmt.Errorf("job %s has %d outcomes", id, len(ends[id]))
		}
		outcome, stopAsked := outcomeOf(ends[id][0]), false
		for _, call := range s.calls {
			stopAsked = stopAsked || call.Input.(question).verb == halt
			if a := call.Output.(answer); a.id != "" && a.id != id || a.status.Finished() && a.status != outcome {
				return fmt.Errorf("job %s %s, but a client was told %+v", id, outcome.Phrase(), a)
			}
		}
		switch {
		case outcome == api.Failed, outcome == api.Stopped && !stopAsked:
			return fmt.Errorf("job %s %s without cause: %s", id, outcome.Phrase(), must(json.Marshal(ends[id][0])))
		case outcome == api.Succeeded && h.trails[id] != s.trail(), !strings.HasPrefix(s.trail(), h.trails[id]):
			return fmt.Errorf("job %s has the artifact %q, not %q", id, h.trails[id], s.trail())
		}
	}
	return nil
}

// checkLimits counts the running jobs of each agent and concurrency key, at every event.
func checkLimits(h *history) error {
	specs, held := map[string]*api.Spec{}, map[string]bool{}
	agents, keys := map[string]int{}, map[[2]string]int{}
	for _, e := range h.log {
		if created, ok := e.Data.(*api.JobCreated); ok {
			specs[e.Job] = &created.Spec
		}
		spec, change := specs[e.Job], 1
		if _, claimed := e.Data.(*api.JobClaimed); claimed {
			held[e.Job] = true
		} else if endsClaim(e) && held[e.Job] {
			held[e.Job], change = false, -1
		} else {
			continue
		}
		key := [2]string{spec.Agent, spec.ConcurrencyKey}
		agents[spec.Agent] += change
		keys[key] += change
		if limit, has := h.limits[spec.Agent]; has && agents[spec.Agent] > limit {
			return fmt.Errorf("at event %d the agent %s is over its limit of %d", e.Seq, spec.Agent, limit)
		} else if spec.ConcurrencyKey != "" && keys[key] > spec.ConcurrencyLimit {
			return fmt.Errorf("at event %d the key %s is over its limit of %d", e.Seq, spec.ConcurrencyKey, spec.ConcurrencyLimit)
		}
	}
	return nil
}

// fence is where one job's claims and writes stand.
type fence struct {
	claim   api.JobClaimed
	inForce bool
	saved   mark // in the last checkpoint
	closing bool // a checkpoint has repeated that mark, as only a job's last may
}

// checkFences requires each write to come from the claim in force, and once only.
func checkFences(h *history) error {
	fences := map[string]fence{}
	for _, e := range h.log {
		f := fences[e.Job]
		if err := f.admit(e); err != nil {
			return fmt.Errorf("event %d, %s of job %s: %w", e.Seq, e.Type, e.Job, err)
		}
		f.inForce = f.inForce && !endsClaim(e)
		fences[e.Job] = f
	}
	return nil
}

func (f *fence) admit(e events.Event) error {
	if f.closing && f.inForce && outcomeOf(e) != api.Succeeded {
		return fmt.Errorf("stage %d was recorded twice", f.saved.Stage)
	}
	switch data := e.Data.(type) {
	case *api.JobClaimed:
		if f.inForce || data.Claim != f.claim.Claim+1 {
			return fmt.Errorf("claim %d is out of turn after claim %d", data.Claim, f.claim.Claim)
		}
		f.claim, f.inForce = *data, true
	case *api.JobCheckpointed:
		var saved struct{ State mark }
		if err := json.Unmarshal(data.State.Value, &saved); err != nil {
			return err
		}
		if f.closing = saved.State == f.saved; f.closing {
			return f.vouch(e, f.claim.Claim)
		} else if saved.State.Stage != f.saved.Stage+1 {
			return fmt.Errorf("stage %d follows stage %d", saved.State.Stage, f.saved.Stage)
		}
		f.saved = saved.State
		return f.vouch(e, f.saved.Claim)
	case *api.StepFinished:
		if data.Error == nil || data.Checkpoint.Size > 0 { // a stopped job keeps what its step printed
			return f.vouch(e, f.claim.Claim)
		}
	case *api.JobSucceeded:
		result := mark{Claim: f.claim.Claim} // a script has no mark
		_ = json.Unmarshal(data.Result.Value, &result)
		return f.vouch(e, result.Claim)
	}
	return nil
}

func (f *fence) vouch(e events.Event, claim int) error {
	if !f.inForce || claim != f.claim.Claim || strings.TrimPrefix(e.Actor, "worker:") != f.claim.Worker {
		return fmt.Errorf("a stale write of %s under claim %d was taken; the last claim is %+v", e.Actor, claim, f.claim)
	}
	return nil
}
