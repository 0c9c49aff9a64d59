package projection_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestARunningServerRebuildsItsIndex(t *testing.T) {
	k, ctx := nodetest.Start(t, node.Settings{}), t.Context()
	request := api.Request{Kind: "nobody's", Key: "once"}
	id := must(k.Submit(ctx, request)).ID
	for name, meet := range map[string]func() string{
		"a read":     func() string { return must(k.Job(ctx, api.ShortID(id))).ID },
		"a list":     func() string { return must(orchestrator.Call(ctx, k.Client, api.ListJobs, api.ListRequest{}))[0].ID },
		"a decision": func() string { return must(k.Submit(ctx, request)).ID },
		"a change":   func() string { return must(orchestrator.Call(ctx, k.Client, api.RetryJob, api.JobID{ID: id})).ID },
	} {
		for _, from := range []int64{0, 2 * int64(os.Getpagesize())} { // with and without bbolt's meta pages
			must(k.Stop(ctx, id))
			must(k.Job(ctx, api.ShortID(id))) // which waits for the index, so the job has left memory
			must(0, os.Truncate(filepath.Join(k.Config.Data, "index.db"), from))
			if got := meet(); got != id {
				t.Errorf("%s gave job %s, not %s", name, got, id)
			}
			if verdict := must(audit.Verify(ctx, k.Client)); !verdict.OK {
				t.Errorf("after %s: %v", name, verdict.Error)
			}
		}
	}
}
