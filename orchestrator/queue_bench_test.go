package orchestrator_test

import (
	"context"
	"fmt"
	"runtime"
	"sync"
	"testing"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
	"github.com/kraal/kraal/orchestrator/worker"
)

// BenchmarkClaim claims one job and hands it back, through a real node, at two
// lengths of the queue.
func BenchmarkClaim(b *testing.B) {
	for _, queued := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(queued, "-queued"), func(b *testing.B) {
			k, ctx := nodetest.Start(b, node.Settings{}), b.Context()
			batch := make([]api.Request, 1000)
			for i := range batch {
				batch[i] = api.Request{Kind: "task", Agent: fmt.Sprint("agent", i%10), Policy: api.Policy{Priority: i % 7}}
			}
			for range queued / len(batch) {
				must(k.SubmitBatch(ctx, batch))
			}
			must(orchestrator.Call(ctx, k.Client, api.ListJobs, api.ListRequest{Limit: 1})) // lets the index catch up
			for b.Loop() {
				job := must(orchestrator.Call(ctx, k.Client, api.ClaimJobs, api.Poll{ID: api.NewID(), Kinds: []string{"task"}, Max: 1}))[0].Job
				must(orchestrator.Call(ctx, k.Client, api.ReportJobs, []api.Report{{
					ClaimID: api.ClaimID{Job: job.ID, Claim: job.Claim.Number}, Progress: job.Progress(), End: &api.End{Requeue: api.Shutdown},
				}}))
			}
		})
	}
}

// BenchmarkEmptyJob runs jobs that do nothing, from 64 submitters, with all of
// Kraal in one process so that one profile shows it.
func BenchmarkEmptyJob(b *testing.B) {
	k, ctx := nodetest.Start(b, node.Settings{}), b.Context()
	var unfinished sync.WaitGroup
	handle(k, worker.Config{Slots: 2000}, func(context.Context, *worker.Job, string) (any, error) {
		unfinished.Done()
		return nil, nil
	})
	b.ReportAllocs()
	b.SetParallelism(max(1, 64/runtime.GOMAXPROCS(0)))
	b.ResetTimer()
	unfinished.Add(b.N)
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			must(k.Submit(ctx, task("nothing", 1)))
		}
	})
	unfinished.Wait()
}
