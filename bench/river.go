package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

// jobArgs is what a handler gets, on either side.
type jobArgs struct {
	Number int `json:"n"`
}

func (jobArgs) Kind() string { return "bench" }

// riverQueue is a River client in this process, and its PostgreSQL.
type riverQueue struct {
	workload
	trial  *trial
	pool   *pgxpool.Pool
	client *river.Client[pgx.Tx]
	hashes sync.Map // of real jobs' outputs, by number

	committed atomic.Int64
	progress  chan struct{}
	failure   chan error
}

func openRiver(ctx context.Context, t *trial, w workload) (_ queue, err error) {
	r := &riverQueue{workload: w, trial: t, progress: make(chan struct{}, 1), failure: make(chan error, 1)}
	if err := os.Mkdir(t.jobsDir(), 0o755); err != nil {
		return nil, err
	}
	if r.pool, err = startPostgres(ctx, t); err != nil {
		return nil, err
	}
	driver := riverpgxv5.New(r.pool)
	logger := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))
	migrator, err := rivermigrate.New(driver, &rivermigrate.Config{Logger: logger})
	if err == nil {
		_, err = migrator.Migrate(ctx, rivermigrate.DirectionUp, nil)
	}
	if err != nil {
		return nil, err
	}
	workers, slots := river.NewWorkers(), emptySlots
	if river.AddWorker(workers, river.WorkFunc(r.work)); w.real {
		slots = realSlots
	}
	r.client, err = river.NewClient(driver, &river.Config{
		FetchCooldown: time.Millisecond, FetchPollInterval: 50 * time.Millisecond,
		Queues:  map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: slots}},
		Workers: workers, Logger: logger,
	})
	if err != nil {
		return nil, err
	}
	if !w.latency {
		// River announces a completion once it is committed, and drops what overflows the channel.
		completed, _ := r.client.SubscribeConfig(&river.SubscribeConfig{Kinds: []river.EventKind{river.EventKindJobCompleted}, ChanSize: 1 << 18})
		go func() {
			for range completed {
				r.count()
			}
		}()
	}
	lasting := context.WithoutCancel(ctx)
	if err := r.client.Start(lasting); err != nil {
		return nil, err
	}
	t.onStop(func() error { return r.client.Stop(lasting) })
	return r, nil
}

func (r *riverQueue) work(ctx context.Context, job *river.Job[jobArgs]) (err error) {
	if r.real {
		var hash string
		hash, err = runInBubblewrap(r.trial, job.Args.Number)
		r.hashes.Store(job.Args.Number, hash)
	}
	if err == nil && r.latency { // River's batch completer would add about 90 ms
		err = pgx.BeginFunc(ctx, r.pool, func(tx pgx.Tx) error {
			_, err := river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
			return err
		})
		if err == nil {
			r.count()
		}
	}
	if err != nil {
		offer(r.failure, err)
	}
	return err
}

func (r *riverQueue) count() {
	r.committed.Add(1)
	offer(r.progress, struct{}{})
}

func offer[T any](to chan<- T, value T) {
	select {
	case to <- value:
	default:
	}
}

func (r *riverQueue) submit(ctx context.Context, job int) error {
	_, err := r.client.Insert(ctx, jobArgs{job}, nil)
	return err
}

func (r *riverQueue) submitBatch(ctx context.Context, from, to int) error {
	jobs := make([]river.InsertManyParams, to-from)
	for i := range jobs {
		jobs[i].Args = jobArgs{from + i}
	}
	_, err := r.client.InsertManyFast(ctx, jobs)
	return err
}

func (r *riverQueue) run(ctx context.Context, job int) error {
	if err := r.submit(ctx, job); err != nil {
		return err
	}
	return r.drain(ctx, job+1)
}

func (r *riverQueue) drain(ctx context.Context, n int) error {
	for r.committed.Load() < int64(n) {
		select {
		case <-r.progress:
		case err := <-r.failure:
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// warmed does what autovacuum would have done in a database that was not new, so
// that no query keeps a plan made for an empty table.
func (r *riverQueue) warmed(ctx context.Context) error {
	_, err := r.pool.Exec(ctx, "VACUUM ANALYZE river_job")
	return err
}

func (r *riverQueue) verify(ctx context.Context, n int) error {
	const query = "SELECT count(*), count(*) FILTER (WHERE state = 'completed' AND attempt = 1) FROM river_job"
	var all, good int
	if err := r.pool.QueryRow(ctx, query).Scan(&all, &good); err != nil {
		return err
	} else if all != n || good != n {
		return fmt.Errorf("of %d jobs, the database has %d, and %d completed at the first attempt", n, all, good)
	}
	for job := 0; r.real && job < n; job++ {
		hash, _ := r.hashes.Load(job)
		if err := checkOutput(job, fmt.Sprint(hash)); err != nil {
			return err
		}
	}
	return checkCleared(ctx, r.trial.jobsDir())
}
