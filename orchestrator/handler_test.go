package orchestrator_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
	"github.com/kraal/kraal/orchestrator/worker"
	"github.com/kraal/kraal/workspace"
)

// start returns a node whose log is verified when the test ends.
func start(t *testing.T, settings node.Settings) *nodetest.Kraal {
	t.Parallel()
	k := nodetest.Start(t, settings)
	t.Cleanup(func() {
		if verdict := must(audit.Verify(context.Background(), k.Client)); !verdict.OK {
			t.Error(verdict.Error)
		}
	})
	return k
}

// handle runs jobs of the kind "task", whose args are text.
func handle(k *nodetest.Kraal, config worker.Config, do func(context.Context, *worker.Job, string) (any, error)) (stop func()) {
	return k.Work(config, func(w *worker.Worker) { worker.Handle(w, "task", do) })
}

func task(args any, attempts int) api.Request {
	return api.Request{Kind: "task", Args: args, Policy: api.Policy{MaxAttempts: attempts}}
}

// expect waits for a job to settle, and checks how.
func expect(t *testing.T, k *nodetest.Kraal, id string, status api.Status) api.Job {
	t.Helper()
	job := must(k.Wait(t.Context(), id))
	if job.Status != status {
		t.Fatalf("the job %s, with error %v; want %s", job.Status.Phrase(), job.Error, status)
	}
	return job
}

func submit(t *testing.T, k *nodetest.Kraal, request api.Request) string {
	t.Helper()
	job, err := k.Submit(t.Context(), request)
	if err != nil {
		t.Fatal(err)
	}
	return job.ID
}

func readFile(t *testing.T, k *nodetest.Kraal, id, path string) string {
	t.Helper()
	file, err := must(k.Workspace(t.Context(), id, 0)).Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	return string(must(io.ReadAll(file)))
}

func TestAHandlerSteersItsJobByItsError(t *testing.T) {
	k := start(t, node.Settings{})
	var snoozed atomic.Bool
	handle(k, worker.Config{Slots: 1}, func(ctx context.Context, job *worker.Job, how string) (any, error) {
		switch {
		case how == "panic" && job.Attempt() == 1:
			panic("boom")
		case how == "final":
			return nil, worker.Final(errors.New("never again"))
		case how == "garbage":
			return nil, errors.New("nul \x00 and \xff\xfe " + strings.Repeat("é", 1<<20))
		case how == "unwritable":
			return func() {}, nil
		case how == "slow":
			<-ctx.Done()
			return nil, ctx.Err()
		case how == "snooze" && !snoozed.Swap(true):
			return nil, worker.Snooze(10 * time.Millisecond)
		}
		return len(how), nil
	})
	slow := task("slow", 1)
	slow.Timeout = api.Duration(50 * time.Millisecond)
	for _, c := range []struct {
		request api.Request
		status  api.Status
		attempt int
		outcome string
	}{
		{task("garbage", 1), api.Failed, 1, "nul \x00 and \uFFFD éé"},
		{task("panic", 2), api.Succeeded, 2, "5"},
		{task("final", 9), api.Failed, 1, "never again"},
		{task("snooze", 1), api.Succeeded, 1, "6"},
		{task(42, 9), api.Failed, 1, "the job's args do not fit"},
		{task("unwritable", 1), api.Failed, 1, "json: unsupported type"},
		{slow, api.Failed, 1, "the job ran past its time limit of 50ms"},
		{task(strings.Repeat("x", 500_000), 1), api.Succeeded, 1, "500000"},
	} {
		job := expect(t, k, submit(t, k, c.request), c.status)
		outcome := string(job.Result)
		if job.Error != nil {
			outcome = job.Error.Message
		}
		if job.Attempt != c.attempt || !strings.HasPrefix(outcome, c.outcome) || len(outcome) > 4096 {
			t.Errorf("want %q on attempt %d; got %.80q on attempt %d", c.outcome, c.attempt, outcome, job.Attempt)
		}
	}
}

func TestAParkedWorkspaceKeepsEveryEditAcrossWorkersAndRestarts(t *testing.T) {
	k := start(t, node.Settings{})
	request := task("", 1)
	request.Files = map[string]string{"diary.txt": "input\n", "doomed.txt": "x"}
	id := submit(t, k, request)
	for i := range 4 {
		stop := handle(k, worker.Config{}, func(ctx context.Context, job *worker.Job, _ string) (any, error) {
			root := must(job.Workspace(ctx)).Root()
			must(0, root.WriteFile("diary.txt", fmt.Appendf(must(root.ReadFile("diary.txt")), "worker %d\n", i), 0o644))
			must(0, root.RemoveAll("doomed.txt"))
			var answers []string
			for n := range 3 {
				answer, err := job.Ask(ctx, fmt.Sprint("question ", n))
				if err != nil {
					return nil, fmt.Errorf("wrapped: %w", err)
				}
				answers = append(answers, answer)
			}
			return answers, nil
		})
		if i == 3 {
			break
		}
		if job := expect(t, k, id, api.WaitingOnUser); job.Question != fmt.Sprint("question ", i) {
			t.Errorf("the job asks %q", job.Question)
		}
		stop()
		k.Restart(nil)
		must(k.Send(t.Context(), id, fmt.Sprint("answer ", i)))
	}
	job := expect(t, k, id, api.Succeeded)
	if string(job.Result) != `["answer 0","answer 1","answer 2"]` || job.Attempt != 1 || len(job.Artifacts) != 1 {
		t.Errorf("result %s on attempt %d, with artifacts %v", job.Result, job.Attempt, job.Artifacts)
	}
	if diary := readFile(t, k, id, "diary.txt"); diary != "input\nworker 0\nworker 1\nworker 2\nworker 3\n" {
		t.Errorf("the diary reads %q", diary)
	}
	if _, there := must(k.Workspace(t.Context(), id, 0)).Lookup("doomed.txt"); there {
		t.Error("a deleted file came back")
	}
}

func TestARetryStartsFromTheLastCheckpoint(t *testing.T) {
	k := start(t, node.Settings{})
	handle(k, worker.Config{}, func(ctx context.Context, job *worker.Job, _ string) (any, error) {
		root, stage := must(job.Workspace(ctx)).Root(), ""
		if must(job.Resume(ctx, &stage)) {
			return stage + " " + string(must(root.ReadFile("f"))), nil
		}
		must(0, root.WriteFile("f", []byte("whole"), 0o644))
		must(0, job.Checkpoint(ctx, "saved"))
		must(0, root.WriteFile("f", []byte("half"), 0o644))
		return nil, errors.New("interrupted")
	})
	id := submit(t, k, task("", 1))
	expect(t, k, id, api.Failed)
	must(orchestrator.Call(t.Context(), k.Client, api.RetryJob, api.JobID{ID: id}))
	if job := expect(t, k, id, api.Succeeded); string(job.Result) != `"saved whole"` {
		t.Errorf("resumed with %s", job.Result)
	}
}

func TestACallIsApprovedEditedOrRejected(t *testing.T) {
	k := start(t, node.Settings{})
	handle(k, worker.Config{Slots: 1}, func(ctx context.Context, job *worker.Job, _ string) (any, error) {
		return worker.Approve(ctx, job, "pay", map[string]int{"amount": 100})
	})
	for want, review := range map[string]api.Review{
		`{"amount":100}`:                         {Approve: true},
		`{"to":7}`:                               {Approve: true, Args: []byte(`{"to": 7}`)},
		"the call of pay was rejected: too much": {Text: "too much"},
	} {
		review.ID = submit(t, k, task("", 5))
		if call := expect(t, k, review.ID, api.WaitingOnUser).Approval; call.Tool != "pay" || string(call.Args) != `{"amount":100}` {
			t.Errorf("the job waits on %+v", call)
		}
		must(orchestrator.Call(t.Context(), k.Client, api.ReviewJob, review))
		if job := must(k.Wait(t.Context(), review.ID)); string(job.Result) != want && (job.Error == nil || job.Error.Message != want) {
			t.Errorf("want %s; got %s, %v", want, job.Result, job.Error)
		}
	}
}

func TestOneAgentsJobStartsAtTheNextFreeSlot(t *testing.T) {
	k := start(t, node.Settings{})
	started, finish := make(chan string), make(chan struct{})
	handle(k, worker.Config{Slots: 1, Drain: time.Millisecond}, func(ctx context.Context, job *worker.Job, _ string) (any, error) {
		select {
		case started <- job.Agent():
		case <-ctx.Done():
		}
		select {
		case <-finish:
		case <-ctx.Done():
		}
		return nil, ctx.Err()
	})
	flood := make([]api.Request, 10_000)
	for i := range flood {
		flood[i] = api.Request{Kind: "task", Agent: "big"}
	}
	must(k.SubmitBatch(t.Context(), flood))
	<-started
	small := submit(t, k, api.Request{Kind: "task", Agent: "small"})
	if why := must(k.Job(t.Context(), small)).Why; why != "it waits for a free slot" {
		t.Errorf("it is not running because %q", why)
	}
	finish <- struct{}{}
	if next := <-started; next != "small" {
		t.Errorf("the free slot went to %s", next)
	}

	// A list too long for one message arrives whole, and a filter stops them all.
	if listed := must(orchestrator.Call(t.Context(), k.Client, api.ListJobs, api.ListRequest{Limit: 5000})); len(listed) != 5000 {
		t.Errorf("listed %d jobs", len(listed))
	}
	if stopped := must(orchestrator.Call(t.Context(), k.Client, api.StopJobs, api.Filter{Agent: "big"})); stopped.Jobs != len(flood)-1 {
		t.Errorf("stopped %d jobs", stopped.Jobs)
	}
	finish <- struct{}{}
	expect(t, k, small, api.Succeeded)
}

func TestStopRacingWithFinishGivesOneOutcome(t *testing.T) {
	k := start(t, node.Settings{})
	handle(k, worker.Config{}, func(context.Context, *worker.Job, string) (any, error) { return nil, nil })
	said := map[string]api.Status{}
	for i := range 100 {
		id := submit(t, k, task("", 1))
		time.Sleep(time.Duration(i) * 10 * time.Microsecond) // to meet the report at every point of its way
		said[id] = must(k.Stop(t.Context(), id)).Status
	}
	notices := must(orchestrator.Call(t.Context(), k.Client, api.ReadInbox, api.InboxRequest{Limit: 1000}))
	for _, n := range notices {
		if n.Status != said[n.Job.ID] || n.Job.Status != n.Status {
			t.Errorf("stop said %s, the inbox %s, and the job %s", said[n.Job.ID], n.Status, n.Job.Status.Phrase())
		}
	}
	if len(notices) != len(said) {
		t.Errorf("%d outcomes for %d jobs", len(notices), len(said))
	}
}

func TestStopCancelsAHandler(t *testing.T) {
	k := start(t, node.Settings{})
	started, cause := make(chan struct{}), make(chan error)
	handle(k, worker.Config{}, func(ctx context.Context, _ *worker.Job, _ string) (any, error) {
		close(started)
		<-ctx.Done()
		cause <- context.Cause(ctx)
		return "too late", nil
	})
	id := submit(t, k, task("", 1))
	<-started
	must(k.Stop(t.Context(), id))
	if err := <-cause; !errors.Is(err, worker.ErrRevoked) {
		t.Errorf("cancelled by %v", err)
	}
}

func TestShutdownDoesNotWaitForAJobThatIgnoresIt(t *testing.T) {
	k := start(t, node.Settings{})
	stubborn := make(chan struct{})
	defer close(stubborn)
	stop := handle(k, worker.Config{Drain: time.Millisecond}, func(context.Context, *worker.Job, string) (any, error) {
		stubborn <- struct{}{}
		<-t.Context().Done()
		return "first", nil
	})
	id := submit(t, k, task("", 1))
	<-stubborn
	stop()
	if job := must(k.Job(t.Context(), id)); job.Why != `no worker runs jobs of the kind "task"` {
		t.Errorf("the job %s: %s", job.Status.Phrase(), job.Why)
	}
	handle(k, worker.Config{}, func(context.Context, *worker.Job, string) (any, error) { return "second", nil })
	if job := expect(t, k, id, api.Succeeded); string(job.Result) != `"second"` || job.Attempt != 1 {
		t.Errorf("%s on attempt %d", job.Result, job.Attempt)
	}
}

func TestJobsRunOnceThroughRestartsOfTheServer(t *testing.T) {
	k := start(t, node.Settings{})
	var runs atomic.Int64
	handle(k, worker.Config{}, func(context.Context, *worker.Job, string) (any, error) { return runs.Add(1), nil })
	const submitters, each = 8, 40
	ids := make(chan string, submitters)
	for range submitters {
		go func() {
			for range each {
				ids <- must(k.Submit(t.Context(), task("", 1))).ID
			}
		}()
	}
	var all []string
	for i := range submitters * each {
		if all = append(all, <-ids); i%100 == 50 {
			k.Restart(nil)
		}
	}
	for _, id := range all {
		expect(t, k, id, api.Succeeded)
	}
	if listed := must(orchestrator.Call(t.Context(), k.Client, api.ListJobs, api.ListRequest{Limit: 1000})); len(listed) != len(all) || runs.Load() != int64(len(all)) {
		t.Errorf("%d submissions made %d jobs and %d runs", len(all), len(listed), runs.Load())
	}
}

func TestAFullDiskRefusesNewJobsAndLetsTheOldFinish(t *testing.T) {
	k := start(t, node.Settings{})
	id := submit(t, k, task("", 1))
	k.Restart(func() { k.Config.Settings.MinFreeDisk = 1 << 60 })
	if _, err := k.Submit(t.Context(), task("", 1)); !problem.Is(err, problem.Full) {
		t.Errorf("got %v", err)
	}
	handle(k, worker.Config{}, func(context.Context, *worker.Job, string) (any, error) { return nil, nil })
	expect(t, k, id, api.Succeeded)
}

func TestAHandoverOfAnySizeLeavesTheServerRunning(t *testing.T) {
	k := start(t, node.Settings{})
	// The test is the worker, so that it can report packs without storing them.
	finish := func(checkpoints int) string {
		id := submit(t, k, task("", 1))
		job := must(orchestrator.Call(t.Context(), k.Client, api.ClaimJobs, api.Poll{ID: id, Kinds: []string{"task"}, Max: 1}))[0].Job
		pack := workspace.Pack{Blob: events.Blob{At: 1, Size: 1, Digest: strings.Repeat("0", 64)}}
		reports := make([]api.Report, checkpoints)
		for i := range reports {
			reports[i] = api.Report{ClaimID: api.ClaimID{Job: id, Claim: 1}, Progress: job.Progress() + i, Checkpoint: &api.JobCheckpointed{Checkpoint: pack}}
		}
		reports[checkpoints-1].End = &api.End{}
		must(orchestrator.Call(t.Context(), k.Client, api.ReportJobs, reports))
		return id
	}
	id := submit(t, k, api.Request{Kind: "later", After: slices.Repeat([]string{finish(12)}, api.MaxAfter)})
	if job := must(k.Job(t.Context(), id)); job.Status != api.Queued {
		t.Errorf("the job %s: %v", job.Status.Phrase(), job.Error)
	}
}

func TestSubmissionsThatShareATripEachGetTheirOwnReply(t *testing.T) {
	k := start(t, node.Settings{})
	var submitters sync.WaitGroup
	for i := range 200 {
		submitters.Go(func() {
			request := api.Request{Kind: "task", Title: fmt.Sprint(i)}
			if i%3 == 0 {
				request.Template = "absent" + request.Title
			}
			job, err := k.Submit(t.Context(), request)
			if refused := request.Template != ""; refused && !strings.Contains(fmt.Sprint(err), `"`+request.Template+`"`) || !refused && job.Title != request.Title {
				t.Errorf("submission %d got job %q and error %v", i, job.Title, err)
			}
		})
	}
	submitters.Wait()
}
