package leader_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

func poll(ctx context.Context, k *nodetest.Kraal, series string, number int64) ([]api.Assignment, error) {
	request := api.Poll{ID: fmt.Sprint(series, number), Series: series, Number: number, Kinds: []string{"k"}, Max: 1}
	return orchestrator.Call(ctx, k.As("w"), api.ClaimJobs, request)
}

// claimOne submits a job, and claims it with a poll.
func claimOne(t *testing.T, k *nodetest.Kraal, number int64) api.ClaimID {
	t.Helper()
	job, err := k.Submit(t.Context(), api.Request{Kind: "k"})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := poll(t.Context(), k, "a", number); err != nil || len(got) != 1 {
		t.Fatalf("the poll gave %v, %v", got, err)
	}
	return api.ClaimID{Job: job.ID, Claim: 1}
}

func TestALateCopyOfAnEarlierPollGetsNoJob(t *testing.T) {
	k := nodetest.Start(t, node.Settings{})
	claimOne(t, k, 1)
	if _, err := k.Submit(t.Context(), api.Request{Kind: "k"}); err != nil {
		t.Fatal(err)
	}
	if got, err := poll(t.Context(), k, "a", 0); err != nil || len(got) != 0 {
		t.Errorf("the late poll gave %v, %v", got, err)
	}
}

func TestWorkersThatShareANameAreTold(t *testing.T) {
	k := nodetest.Start(t, node.Settings{})
	ended := make(chan error, 2)
	for _, series := range []string{"a", "b"} {
		go func() {
			_, err := poll(t.Context(), k, series, 0)
			ended <- err
		}()
	}
	if err := <-ended; err == nil || !strings.Contains(err.Error(), "also named w") {
		t.Errorf("the displaced poll gave %v", err)
	}
}

func TestANewLeaderKnowsAWorkerThatOnlyRenews(t *testing.T) {
	k := nodetest.Start(t, node.Settings{})
	claim := claimOne(t, k, 0)
	k.Restart(nil)
	if _, err := orchestrator.Call(t.Context(), k.As("w"), api.RenewLeases, []api.ClaimID{claim}); err != nil {
		t.Fatal(err)
	}
	workers, err := orchestrator.Call(t.Context(), k.Client, api.ListWorkers, api.None{})
	if !slices.ContainsFunc(workers, func(w api.WorkerInfo) bool { return w.Name == "w" && slices.Equal(w.Kinds, []string{"k"}) }) {
		t.Errorf("the workers are %+v, %v", workers, err)
	}
}
