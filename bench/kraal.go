package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/worker"
	"github.com/kraal/kraal/sandbox"
)

// kraalQueue is `kraal serve`, which runs real jobs itself, and a worker in this
// process for empty ones.
type kraalQueue struct {
	workload
	client  *orchestrator.Client
	data    string
	served  bool                   // a server has been started; only the first is profiled
	newest  atomic.Pointer[string] // the id of the job submitted last
	settled time.Time              // when all jobs were last seen to be complete
}

func openKraal(ctx context.Context, t *trial, w workload) (queue, error) {
	return startKraal(ctx, t, w)
}

func startKraal(ctx context.Context, t *trial, w workload) (k *kraalQueue, err error) {
	k = &kraalQueue{workload: w, data: filepath.Join(t.dir, "kraal")}
	if err := k.serve(t, realSlots, "--data", k.data); err != nil {
		return nil, err
	}
	return k, k.join(ctx, t, orchestrator.Options{Data: k.data})
}

// join connects, and adds what the workload needs: a plugin or a worker.
func (k *kraalQueue) join(ctx context.Context, t *trial, options orchestrator.Options) (err error) {
	if k.client, err = orchestrator.Connect(options); err != nil {
		return err
	}
	t.onStop(func() error { k.client.Close(); return nil })
	if k.real {
		_, err := load.AddPath(ctx, k.client.Library(), t.plugin(), load.Options{})
		return err
	}
	handle(ctx, t, k, "empty", func(context.Context, *worker.Job, jobArgs) (any, error) { return nil, nil })
	return nil
}

// handle runs a kind of job in this process until the trial stops.
func handle[Args any](ctx context.Context, t *trial, k *kraalQueue, kind string, handler func(context.Context, *worker.Job, Args) (any, error)) {
	handlers := worker.New(k.client, worker.Config{Slots: emptySlots, Dir: t.jobsDir()})
	worker.Handle(handlers, kind, handler)
	working, stop := context.WithCancel(ctx)
	ended := make(chan error, 1)
	go func() { ended <- handlers.Run(working) }()
	t.onStop(func() error { stop(); return <-ended })
}

func (k *kraalQueue) serve(t *trial, slots int, flags ...string) error {
	cmd := exec.Command(t.binary(), append([]string{"serve", "--json"}, flags...)...)
	if k.real {
		cmd.Args = append(cmd.Args, "--slots", strconv.Itoa(slots))
	}
	profiled := t.profiling() && !k.served
	if k.served = true; profiled {
		cmd.Env = append(os.Environ(), "KRAAL_BENCH_PROFILE="+t.profilePath("server"))
	}
	stdout, err := t.serve(cmd, nil)
	if err != nil {
		return err
	}
	var ready struct{ Error *api.Error }
	if err := json.NewDecoder(stdout).Decode(&ready); err != nil {
		return err
	} else if ready.Error != nil {
		return ready.Error
	}
	if !profiled {
		return nil
	}
	t.toggleServerProfile = func() error {
		if err := cmd.Process.Signal(syscall.SIGUSR1); err != nil {
			return err
		}
		_, err := fmt.Fscan(stdout, new(string))
		return err
	}
	return nil
}

func (k *kraalQueue) request(job int) api.Request {
	if !k.real {
		return api.Request{Kind: "empty", Args: jobArgs{job}}
	}
	return api.Request{Template: "bench", Steps: []api.Step{{Skill: "stamp", Script: scriptFile, Args: []string{strconv.Itoa(job)}}}}
}

func (k *kraalQueue) submit(ctx context.Context, job int) error {
	submitted, err := k.client.Submit(ctx, k.request(job))
	k.newest.Store(new(submitted.ID))
	return err
}

func (k *kraalQueue) submitBatch(ctx context.Context, from, to int) error {
	requests := make([]api.Request, to-from)
	for i := range requests {
		requests[i] = k.request(from + i)
	}
	return k.submitAll(ctx, requests)
}

func (k *kraalQueue) submitAll(ctx context.Context, requests []api.Request) error {
	results, err := k.client.SubmitBatch(ctx, requests)
	if err != nil {
		return err
	}
	for _, result := range results {
		if result.Error != nil {
			return result.Error
		}
	}
	k.newest.Store(&results[len(results)-1].ID)
	return nil
}

func (k *kraalQueue) run(ctx context.Context, job int) error {
	if err := k.submit(ctx, job); err != nil {
		return err
	}
	return k.awaitNewest(ctx)
}

func (k *kraalQueue) awaitNewest(ctx context.Context) error {
	request := api.WaitRequest{ShowRequest: api.ShowRequest{ID: *k.newest.Load(), Brief: true}}
	for {
		job, err := orchestrator.Call(ctx, k.client, api.WaitJob, request)
		if err != nil || job.Status.Settled() {
			k.settled = time.Now()
			return err
		}
	}
}

// drain waits for the newest job, and then for any that it overtook. Kraal's
// reads see only what is committed.
func (k *kraalQueue) drain(ctx context.Context, _ int) error {
	if err := k.awaitNewest(ctx); err != nil {
		return err
	}
	for _, status := range []api.Status{api.Queued, api.Running} {
		left, err := orchestrator.Call(ctx, k.client, api.ListJobs, api.ListRequest{Filter: api.Filter{Status: status}, Brief: true, Limit: 1})
		if err != nil {
			return err
		}
		if len(left) > 0 {
			k.newest.Store(&left[0].ID)
			return k.drain(ctx, 0)
		}
	}
	k.settled = time.Now()
	return nil
}

func (k *kraalQueue) warmed(context.Context) error { return nil }

func (k *kraalQueue) verify(ctx context.Context, n int) error {
	found := 0
	for page := (api.ListRequest{Limit: 1000, Brief: !k.real}); ; {
		jobs, err := orchestrator.Call(ctx, k.client, api.ListJobs, page)
		if err != nil {
			return err
		} else if len(jobs) == 0 {
			break
		}
		for _, job := range jobs {
			if err := k.check(job); err != nil {
				return err
			}
		}
		found, page.Before = found+len(jobs), jobs[len(jobs)-1].ID
	}
	if found != n {
		return fmt.Errorf("the server has %d jobs, not %d", found, n)
	}
	return checkCleared(ctx, k.data)
}

func (k *kraalQueue) check(job api.Job) error {
	switch {
	case job.Status != api.Succeeded || job.Attempt != 1:
		return fmt.Errorf("job %s is %s at attempt %d: %w", job.ID, job.Status, job.Attempt, job.Error)
	case job.FinishedAt.After(k.settled):
		return fmt.Errorf("job %s finished after the clock stopped", job.ID)
	case !k.real:
		return nil
	case len(job.Artifacts) != 1:
		return fmt.Errorf("job %s has %d artifacts, not one", job.ID, len(job.Artifacts))
	case job.Steps[0].Receipt.Tier != string(sandbox.Namespace):
		return fmt.Errorf("job %s ran in the tier %s, which is not bubblewrap's equal", job.ID, job.Steps[0].Receipt.Tier)
	}
	number, err := strconv.Atoi(job.Steps[0].Args[0])
	if err != nil {
		return err
	}
	return checkOutput(number, job.Artifacts[0].SHA256)
}
