package orchestrator_test

import (
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestResubmittedKeyStoresNothingAndNeedsNoRoom(t *testing.T) {
	k, ctx := nodetest.Start(t, node.Settings{MaxUnfinished: 1}), t.Context()
	request := api.Request{Kind: "unclaimed", Key: "once", Files: map[string]string{"in": "put"}}
	first, err := k.Submit(ctx, request)
	if err != nil {
		t.Fatal(err)
	}
	chunks := func() uint64 {
		js, _ := jetstream.New(k.Conn())
		blobs, err := js.Stream(ctx, stream.BlobStream)
		if err != nil {
			t.Fatal(err)
		}
		return blobs.CachedInfo().State.Msgs
	}
	k.Config.Settings.MinFreeDisk = 1 << 60
	k.Restart(nil)
	before := chunks()

	again, err := k.Submit(ctx, request)
	inline, inlineErr := orchestrator.Call(ctx, k.Client, api.SubmitJob, request)
	batch, batchErr := k.SubmitBatch(ctx, []api.Request{request})
	if err != nil || inlineErr != nil || batchErr != nil || again.ID != first.ID || inline.ID != first.ID || batch[0].ID != first.ID {
		t.Errorf("not the first job: %v, %v, %v, %+v", err, inlineErr, batchErr, batch)
	}
	request.Files = map[string]string{"in": "other"}
	if _, err := k.Submit(ctx, request); !problem.Is(err, problem.Conflict) {
		t.Errorf("other files under the key: %v", err)
	}
	if after := chunks(); after != before {
		t.Errorf("%d chunks were stored", after-before)
	}
}

func TestAResentSubmissionWithoutAnIDMakesNoSecondJob(t *testing.T) {
	k := start(t, node.Settings{})
	msg := &nats.Msg{
		Subject: k.Caller().Subject(api.SubmitJobs.Name), Header: nats.Header{api.RequestHeader: {api.NewID()}},
		Data: []byte(`[{"kind": "task", "title": "a"}, {"kind": "task", "title": "b"}]`),
	}
	first, again := must(k.Conn().RequestMsgWithContext(t.Context(), msg)), must(k.Conn().RequestMsgWithContext(t.Context(), msg))
	jobs := must(orchestrator.Call(t.Context(), k.Client, api.ListJobs, api.ListRequest{}))
	if string(first.Data) != string(again.Data) || len(jobs) != 2 || jobs[0].Title != "b" {
		t.Errorf("the replies are %s and %s, and the jobs %+v", first.Data, again.Data, jobs)
	}
}
