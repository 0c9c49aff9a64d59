package faulttest

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/worker"
)

const taskKind = "task"

// runningLimits are those of the agents that have one.
func runningLimits() map[string]int { return map[string]int{"narrow": 2, "wide": 6} }

// task is what one job is to do.
type task struct {
	N      int           `json:"n"`
	Stages int           `json:"stages,omitempty"` // each adds to a file, and is checkpointed
	Pause  time.Duration `json:"pause,omitempty"`  // before each stage, and before the end
	Flaky  bool          `json:"flaky,omitempty"`  // the first attempt fails
	Script bool          `json:"script,omitempty"` // the stages are sandboxed steps
}

// drawTask returns a task and its request, whose title is the task's number.
func drawTask(n int, rng *rand.Rand) (task, api.Request) {
	t := task{N: n, Pause: time.Duration(rng.IntN(20)) * time.Millisecond}
	request := api.Request{Title: fmt.Sprint(n), Agent: "free"}
	switch p := rng.IntN(100); {
	case p < 2:
		t.Script, t.Stages = true, 2
	case p < 8:
		t.Stages, t.Pause = 2, 20*t.Pause
	case p < 12:
		t.Pause *= 100
	case p < 13:
		t.Flaky = true
	}
	switch p := rng.IntN(100); {
	case p < 3:
		request.Agent = "narrow"
	case p < 15:
		request.Agent = "wide"
	case p < 20:
		request.ConcurrencyKey, request.ConcurrencyLimit = fmt.Sprint("gate-", p%2), 2
	}
	if !t.Script {
		request.Kind, request.Args = taskKind, t
		return t, request
	}
	for stage := 1; stage <= t.Stages; stage++ {
		request.Steps = append(request.Steps, api.Step{Run: fmt.Sprintf("printf '%s' >> %s", t.entry(stage), trailFile)})
	}
	return t, request
}

// trailFile grows with each stage, so it shows one that was lost or done twice.
const trailFile = "trail.txt"

func (t task) entry(stage int) string { return fmt.Sprintf("task %d, stage %d;", t.N, stage) }

// trail is what trailFile holds once the task is done.
func (t task) trail() string {
	var text strings.Builder
	for stage := 1; stage <= t.Stages; stage++ {
		text.WriteString(t.entry(stage))
	}
	return text.String()
}

// mark is in every checkpoint and result, and says under which claim it was written.
type mark struct {
	N     int `json:"n"`
	Claim int `json:"claim"`
	Stage int `json:"stage,omitempty"`
}

// staleNote is what a worker prints when a checkpoint of its own was refused.
const staleNote = "refused as stale"

// carryOut ignores its context, so that it goes on writing once it has lost its claim.
func carryOut(ctx context.Context, job *worker.Job, t task) (mark, error) {
	ctx = context.WithoutCancel(ctx)
	var done mark
	if _, err := job.Resume(ctx, &done); err != nil {
		return done, err
	}
	done.N, done.Claim = t.N, job.Claim()
	for time.Sleep(t.Pause); done.Stage < t.Stages; time.Sleep(t.Pause) {
		done.Stage++
		folder, err := job.Workspace(ctx)
		if err != nil {
			return done, err
		}
		trail, _ := folder.Root().ReadFile(trailFile) // a missing one shows in the final file
		if err := folder.WriteFile(trailFile, append(trail, t.entry(done.Stage)...)); err != nil {
			return done, err
		}
		if err := job.Checkpoint(ctx, done); err != nil {
			if errors.Is(err, worker.ErrRevoked) {
				log.Print(staleNote)
			}
			return done, err
		}
	}
	if t.Flaky && job.Attempt() == 1 {
		return done, errors.New("the first attempt fails")
	}
	return done, nil
}
