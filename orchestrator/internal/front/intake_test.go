package front_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/internal/front"
)

func TestPublishedRequestIsAJobOrARefusal(t *testing.T) {
	t.Parallel()
	k := start(t)
	h := hold(t, k, api.Agent, "analyst")
	conn, notices := h.raw(), make(chan *nats.Msg, 1)
	must(conn.ChanSubscribe(api.NoticePrefix+h.Name, notices))(t)
	cases := map[string]problem.Code{
		`{"steps":[{"run":"true"}]}`: "",
		`not JSON`:                   problem.Invalid,
		``:                           problem.Invalid,
		`{"agent":"other","steps":[{"run":"true"}]}`:     problem.Forbidden,
		`{"steps":[{"skill":"absent","script":"a.py"}]}`: problem.NotFound,
	}
	for request, refusal := range cases {
		want(t, "publish", conn.Publish(api.IntakePrefix+h.Name, []byte(request)), nil)
		job := parse[api.Notice](t, string(receive(t, notices).Data)).Job
		if want(t, request, job.Status == api.Succeeded, refusal == ""); job.Error != nil {
			want(t, request, job.Error.Code, refusal)
			want(t, "retrying it", code(api.RetryJob.Via(t.Context(), h.overHTTP, api.JobID{ID: job.ID})), problem.Conflict)
		}
	}
	want(t, "in the inbox", len(must(api.ReadInbox.Via(t.Context(), h.overHTTP, api.InboxRequest{}))(t)), len(cases))
	want(t, "the log verifies", must(audit.Verify(t.Context(), k.Client))(t).OK, true)
}

func TestHeadersLoseNoPublishedRequest(t *testing.T) {
	t.Parallel()
	k := start(t)
	headers := []nats.Header{{jetstream.MsgIDHeader: {"1"}}, {jetstream.MsgIDHeader: {"1"}}, {jetstream.ExpectedStreamHeader: {"OTHER"}}}
	conns, notices := map[string]*nats.Conn{}, make(chan *nats.Msg, 2*len(headers))
	for _, agent := range []string{"first", "second"} {
		conns[agent] = hold(t, k, api.Agent, agent).raw()
		must(conns[agent].ChanSubscribe(api.NoticePrefix+agent, notices))(t)
	}
	for agent, conn := range conns {
		for _, header := range headers {
			want(t, "publish", conn.PublishMsg(&nats.Msg{Subject: api.IntakePrefix + agent, Header: header, Data: []byte(`{"steps":[{"run":"true"}]}`)}), nil)
		}
	}
	for range cap(notices) {
		want(t, "status", parse[api.Notice](t, string(receive(t, notices).Data)).Status, api.Succeeded)
	}
}

func TestStoredRequestsBecomeOneJobEach(t *testing.T) {
	t.Parallel()
	const published = 300
	k, ctx := start(t), t.Context()
	k.Restart(func() { // only JetStream runs
		key := must(datadir.ReadCredentials(filepath.Join(k.Config.Data, "keys", "node.creds")))(t)
		server := must(embedded.Start(ctx, embedded.Config{Dir: k.Config.Data, Users: []embedded.User{{PublicKey: key.Public, Publish: []string{">"}, Subscribe: []string{">"}}}}))(t)
		defer server.Close()
		conn := must(nats.Connect(server.URL(), key.Options()...))(t)
		defer conn.Close()
		for i := range published {
			request := api.Request{Kind: "unclaimed", Title: fmt.Sprint(i)}
			if i == published-1 {
				request = api.Request{Steps: []api.Step{{Run: "true"}}}
			}
			want(t, "publish", conn.Publish(front.BacklogPrefix+"analyst", must(json.Marshal(request))(t)), nil)
		}
		for js := must(jetstream.New(conn))(t); must(js.Stream(ctx, front.IntakeStream))(t).CachedInfo().State.Msgs < published; {
		}
	})
	k.Restart(nil) // most likely while it is taking them
	for len(must(orchestrator.Call(ctx, k.Client, api.ReadInbox, api.InboxRequest{Agent: "analyst", Wait: true}))(t)) == 0 {
	}
	want(t, "jobs", len(must(orchestrator.Call(ctx, k.Client, api.ListJobs, api.ListRequest{Limit: 2 * published, Brief: true}))(t)), published)
}
