// Package worker claims jobs and runs them: skill scripts and commands in the
// sandbox, and handlers written in Go.
//
// A job runs at least once, and its result is recorded exactly once: a worker
// that has lost its claim finds its reports refused and its job's context
// cancelled. A worker speaks only NATS, and holds nothing but caches.
package worker

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// Config sets a worker up. Every field has a default.
type Config struct {
	// Name must be unique among running workers. One that starts under the name
	// of a dead one frees its jobs at once. The default is random.
	Name string
	// Slots is how many jobs run at once. The default is 8, or two for each CPU.
	Slots int
	// Dir holds workspaces and caches. The default is in the user's cache folder.
	Dir string
	// Drain is how long running jobs get to finish at shutdown. The default is 5s.
	Drain  time.Duration
	Logger *slog.Logger
}

// Runner runs the jobs of one kind. Its error steers the job: nil ends it well,
// with result as JSON; one from Final, Snooze, Job.Ask or Approve does what
// those say; any other fails this attempt, as does a panic.
type Runner interface {
	Run(ctx context.Context, job *Job) (result any, err error)
}

// Worker runs the kinds of job that were registered with it.
type Worker struct {
	config  Config
	client  *orchestrator.Client
	runners map[string]Runner
	steps   *steps // if it runs them

	owner   *workspace.Owner
	caching sync.Mutex
	cached  *workspace.Cache
	outbox  outbox

	draining atomic.Bool
	free     atomic.Int64
	freed    chan struct{}
	running  sync.WaitGroup
	crew     crew

	mu   sync.Mutex
	jobs map[api.ClaimID]*Job
}

// New returns a worker that runs nothing yet.
func New(client *orchestrator.Client, config Config) *Worker {
	config.Name = cmp.Or(config.Name, strings.ToLower(rand.Text()[:10]))
	config.Slots = cmp.Or(config.Slots, max(8, 2*runtime.NumCPU()))
	config.Drain = cmp.Or(config.Drain, 5*time.Second)
	config.Logger = cmp.Or(config.Logger, slog.Default())
	if config.Dir == "" {
		caches, _ := os.UserCacheDir()
		config.Dir = filepath.Join(cmp.Or(caches, os.TempDir()), "kraal")
	}
	client = client.As(config.Name)
	config.Name = client.Caller().Name // with a token, the token's name is part of it
	w := &Worker{
		config: config, client: client, runners: map[string]Runner{},
		outbox: outbox{filled: make(chan struct{}, 1)}, freed: make(chan struct{}, 1), jobs: map[api.ClaimID]*Job{},
	}
	w.free.Store(int64(config.Slots))
	return w
}

// cache is made when the first job needs it. A failure is not remembered, so
// that mending its cause is enough.
func (w *Worker) cache() (_ *workspace.Cache, err error) {
	w.caching.Lock()
	defer w.caching.Unlock()
	if w.cached == nil {
		w.cached, err = workspace.NewCache(filepath.Join(w.config.Dir, "cache"), w.client.Store(), w.owner)
	}
	return w.cached, err
}

// Register makes the worker run jobs of a kind. Call it before Run.
func (w *Worker) Register(kind string, runner Runner) { w.runners[kind] = runner }

var errShutdown = errors.New("the worker is shutting down")

// Run works until ctx ends. It then lets its jobs drain, cancels the rest and
// hands them back to the queue, without waiting long for one that ignores that.
func (w *Worker) Run(ctx context.Context) (err error) {
	if w.config.Slots < 0 {
		return errors.New("a worker's slots cannot be negative")
	}
	stopListening, err := w.listen()
	if err != nil {
		return err
	}
	defer stopListening()
	if _, err := orchestrator.Call(ctx, w.client, api.ReleaseJobs, api.Release{Crashed: true}); err != nil {
		return unlessDone(ctx, err)
	}

	claiming, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	life, end := context.WithCancelCause(context.WithoutCancel(ctx))
	var chores sync.WaitGroup
	chores.Go(func() { w.sendReports(life) })
	chores.Go(func() { w.renewLeases(life) })
	if w.steps != nil {
		chores.Go(func() { fail(w.steps.library.follow(life, w.client.Log())) })
	}
	err = unlessDone(ctx, w.claimJobs(claiming, life))

	w.drain()
	end(errShutdown)
	chores.Wait()
	parting, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	if _, err := orchestrator.Call(parting, w.client, api.ReleaseJobs, api.Release{}); err != nil {
		w.config.Logger.Warn("cannot hand jobs back; they resume when their leases end", "error", err)
	}
	return errors.Join(err, w.close())
}

func unlessDone(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// claimJobs fills free slots until ctx ends. The jobs run under life.
func (w *Worker) claimJobs(ctx, life context.Context) error {
	poll := api.Poll{Kinds: slices.Sorted(maps.Keys(w.runners)), Platform: runtime.GOOS, Series: rand.Text()[:4]}
	for {
		for w.free.Load() == 0 {
			select {
			case <-w.freed:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		poll.ID, poll.Max = poll.Series+strconv.FormatInt(poll.Number, 36), int(w.free.Load())
		assignments, err := orchestrator.Call(ctx, w.client, api.ClaimJobs, poll)
		if err != nil {
			if err := w.outlast(ctx, err); err != nil {
				return err
			}
		}
		if len(assignments) > 0 { // or else another copy of this poll may have been given some
			poll.Number++
		}
		for _, a := range assignments {
			w.start(life, a)
		}
		runtime.Gosched() // short jobs report first, and their slots count in the next poll
	}
}

func (w *Worker) start(life context.Context, a api.Assignment) {
	job := &Job{worker: w, life: life, claim: api.ClaimID{Job: a.Job.ID, Claim: a.Job.Claim.Number}, assigned: a}
	var ctx context.Context
	ctx, job.cancel = context.WithCancelCause(context.WithoutCancel(life))
	w.free.Add(-1)
	w.mu.Lock()
	w.jobs[job.claim] = job
	w.mu.Unlock()
	w.running.Add(1)
	w.crew.add(func() {
		defer w.running.Done()
		job.run(ctx, w.runners[job.assigned.Job.Kind])
	})
}

func (w *Worker) freeSlot() {
	w.free.Add(1)
	select {
	case w.freed <- struct{}{}:
	default:
	}
}

func (w *Worker) drain() {
	w.draining.Store(true)
	idle := make(chan struct{})
	go func() {
		w.running.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return
	case <-time.After(w.config.Drain):
	}
	w.cancel(errShutdown, w.claims()...)
	select {
	case <-idle:
	case <-time.After(time.Second):
	}
}

func (w *Worker) close() (err error) {
	if w.steps != nil {
		err = w.steps.sandbox.Close()
	}
	w.caching.Lock()
	defer w.caching.Unlock()
	if w.cached != nil {
		err = errors.Join(err, w.cached.Close())
	}
	return err
}
