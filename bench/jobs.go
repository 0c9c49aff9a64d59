package main

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

const (
	submitters = 64
	batchSize  = 1000
	emptySlots = 2000 // jobs that run at once
	realSlots  = 16
)

// queue is a job system under test. Jobs are numbered from 0.
type queue interface {
	submit(ctx context.Context, job int) error
	submitBatch(ctx context.Context, from, to int) error
	// drain returns once the completions of all n jobs so far are committed.
	drain(ctx context.Context, n int) error
	// run submits a job, and returns once its completion is committed.
	run(ctx context.Context, job int) error
	// warmed is called between the warm-up and the timed work of a rate.
	warmed(ctx context.Context) error
	// verify checks that there are n jobs, each of which succeeded at its first
	// attempt with the right output, and that no job's folder is left.
	verify(ctx context.Context, n int) error
}

// workload says what a queue is to be set up for.
type workload struct {
	real    bool // sandboxed scripts rather than empty handlers
	latency bool // jobs come through run
}

type opener func(context.Context, *trial, workload) (queue, error)

func realRate(open opener) side  { return jobRate(open, workload{real: true}, 3000, inBatches) }
func emptyRate(open opener) side { return jobRate(open, workload{}, 40_000, oneByOne) }
func batchRate(open opener) side { return jobRate(open, workload{}, 200_000, inBatches) }

func realLatency(open opener) side  { return jobLatency(open, workload{real: true, latency: true}) }
func emptyLatency(open opener) side { return jobLatency(open, workload{latency: true}) }

// feeder runs the jobs from one number up to another, to their committed ends.
type feeder func(ctx context.Context, q queue, from, to int) error

func oneByOne(ctx context.Context, q queue, from, to int) error {
	var taken atomic.Int64
	next := func() int { return from + int(taken.Add(1)) - 1 }
	group, submitting := errgroup.WithContext(ctx)
	for range submitters {
		group.Go(func() (err error) {
			for job := next(); job < to && err == nil; job = next() {
				err = q.submit(submitting, job)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return q.drain(ctx, to)
}

func inBatches(ctx context.Context, q queue, from, to int) error {
	for ; from < to; from += batchSize {
		if err := q.submitBatch(ctx, from, min(from+batchSize, to)); err != nil {
			return err
		}
	}
	return q.drain(ctx, to)
}

func jobRate(open opener, w workload, jobs int, feed feeder) side {
	return func(ctx context.Context, t *trial) (float64, error) {
		warm, n := t.size(jobs/10), t.size(jobs)
		q, err := open(ctx, t, w)
		if err != nil {
			return 0, err
		}
		if err := feed(ctx, q, 0, warm); err != nil {
			return 0, err
		}
		if err := q.warmed(ctx); err != nil {
			return 0, err
		}
		rate, err := t.rate(n, func() error { return feed(ctx, q, warm, warm+n) })
		if err != nil {
			return 0, err
		}
		return rate, q.verify(ctx, warm+n)
	}
}

func jobLatency(open opener, w workload) side {
	return func(ctx context.Context, t *trial) (float64, error) {
		warm, n := t.size(50), t.size(200)
		q, err := open(ctx, t, w)
		if err != nil {
			return 0, err
		}
		p50, err := t.latency(ctx, warm, n, func(job int) error { return q.run(ctx, job) })
		if err != nil {
			return 0, err
		}
		return p50, q.verify(ctx, warm+n)
	}
}
