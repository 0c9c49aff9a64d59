package front_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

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

func TestAgentSeesNothingOfAnother(t *testing.T) {
	t.Parallel()
	k, ctx := start(t), t.Context()
	owner, other := hold(t, k, api.Agent, "owner").client(), hold(t, k, api.Agent, "other")
	text := strings.Repeat("of several chunks\n", 70_000)
	job := run(t, owner, "cp in.txt out.txt", map[string]string{"in.txt": text})
	file := must(must(owner.Workspace(ctx, job.ID, 0))(t).Open(ctx, "out.txt"))(t)
	defer file.Close()
	want(t, "the owner reads its artifact", string(must(io.ReadAll(file))(t)) == text, true)

	client := other.client()
	own := run(t, client, "true", nil)
	inputs := must(orchestrator.Call(ctx, owner, api.ReadLayers, api.JobAt{ID: job.ID}))(t)[0].Pack
	// A list of the other's chunks, uploaded as one's own, is no better.
	listed := inputs
	list := must(events.ReadRange(ctx, k.Store(), events.Blob{At: inputs.At, Digest: inputs.Digest, Size: 3 * 40}, 0, 3*40))(t)
	listed.At = must(client.Store().Put(ctx, bytes.NewReader(list)))(t).At

	for front, invoke := range map[string]api.Invoker{"NATS": client.Invoke, "HTTP": other.overHTTP} {
		for _, op := range []string{"show", "wait", "output", "layers", "files", "read", "read_layer", "stop", "retry", "send", "respawn", "fork"} {
			for _, id := range []string{job.ID, api.ShortID(job.ID)} {
				want(t, front+" job."+op, code(invoke(ctx, "job."+op, fmt.Appendf(nil, `{"id":%q}`, id))), problem.NotFound)
			}
		}
		for _, op := range []string{"job.list", "job.inbox", "job.stop_all", "job.submit", "lesson.list", "skill.list", "schedule.list", "agent.show"} {
			want(t, front+" "+op, code(invoke(ctx, op, json.RawMessage(`{"agent":"owner"}`))), problem.Forbidden)
		}
		want(t, "jobs listed", len(must(api.ListJobs.Via(ctx, invoke, api.ListRequest{}))(t)), 1)
		want(t, "another's layer by way of its own job", code(api.ReadLayer.Via(ctx, invoke, api.LayerRequest{JobAt: api.JobAt{ID: own.ID}, Blob: inputs.Blob})), problem.NotFound)
		for _, upload := range []api.Upload{{Pack: inputs}, {Pack: listed}} {
			request := api.Request{Steps: []api.Step{{Run: "cat in.txt"}}, Upload: upload}
			want(t, "another's upload", code(api.SubmitJob.Via(ctx, invoke, request)), problem.Forbidden)
			want(t, "another's upload in a schedule", code(api.SetSchedule.Via(ctx, invoke, api.ScheduleRequest{Name: "s", Cron: "@daily", Job: request})), problem.Forbidden)
		}
		want(t, "after another's job", code(api.SubmitJob.Via(ctx, invoke, api.Request{Kind: "unclaimed", After: []string{job.ID}})), problem.NotFound)
		for _, size := range []int64{-4, 1, 3} { // none is a pack
			pack := workspace.Pack{Blob: must(client.Store().Put(ctx, strings.NewReader("abc")))(t), Manifest: 1}
			pack.Size = size
			want(t, "a false upload", code(api.SubmitJob.Via(ctx, invoke, api.Request{Kind: "unclaimed", Upload: api.Upload{Pack: pack}})), problem.Invalid)
		}
		hostPath := fmt.Appendf(nil, `{"steps":[{"run":"true"}],"inputs":[%q]}`, k.Config.Data)
		want(t, "a path on the server", code(invoke(ctx, "job.submit", hostPath)), problem.Invalid)
	}
	status, _ := other.http("GET /v1/jobs/"+job.ID+"/files/out.txt", "")
	want(t, "download", status, http.StatusNotFound)
}

func TestRevocationEndsOpenConnections(t *testing.T) {
	t.Parallel()
	k, ctx := start(t), t.Context()
	h, kept := hold(t, k, api.Agent, "analyst"), hold(t, k, api.Agent, "analyst")
	ended := make(chan bool, 2)
	client := h.client()
	h.raw(nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { ended <- true }))
	_, notices := h.open("GET /v1/notices", "")
	defer notices.Close()
	go func() { _, _ = io.Copy(io.Discard, notices); ended <- true }()

	must(orchestrator.Call(ctx, k.Client, api.RevokeToken, api.TokenRevoked{ID: h.token.ID}))(t)
	_, _ = receive(t, ended), receive(t, ended)
	want(t, "the Go client", code(orchestrator.Call(ctx, client, api.ReadInbox, api.InboxRequest{Wait: true})), problem.Forbidden)
	k.Restart(nil)
	status, reply := h.http("GET /v1/jobs", "")
	want(t, "status", status, http.StatusUnauthorized)
	contains(t, reply, "revoked")
	want(t, "the agent's other token", code(api.ListJobs.Via(ctx, kept.client().Invoke, api.ListRequest{})), "")
}

func TestExpiryEndsOpenConnections(t *testing.T) {
	t.Parallel()
	k := start(t)
	h := holder{t: t, k: k, Caller: api.Caller{Role: api.Agent, Name: "brief"}}
	h.token = must(orchestrator.Call(t.Context(), k.Client, api.CreateToken, api.TokenRequest{Role: h.Role, Name: h.Name, Lifetime: api.Duration(time.Second)}))(t)
	ended := make(chan bool, 2)
	if conn, err := nats.Connect(k.Node.URL(), nats.Token(h.token.Text), nats.NoReconnect(), nats.ClosedHandler(func(*nats.Conn) { ended <- true })); err == nil {
		defer conn.Close()
		_, notices := h.open("GET /v1/notices", "")
		defer notices.Close()
		go func() { _, _ = io.Copy(io.Discard, notices); ended <- true }()
		_, _ = receive(t, ended), receive(t, ended)
	}
	time.Sleep(time.Until(h.token.ExpiresAt))
	_, reply := h.http("GET /v1/jobs", "")
	contains(t, reply, "expired")
}

func TestResentRequestGetsTheSameToken(t *testing.T) {
	t.Parallel()
	admin := hold(t, start(t), api.Admin, "ops")
	create := func(id string) string {
		_, reply := admin.http("POST /v1/token.create", `{"name":"a","role":"agent"}`, api.RequestHeader, id)
		return reply
	}
	first := create("1")
	want(t, "a resend", create("1"), first)
	want(t, "another request", create("2") == first, false)
	must(api.RevokeToken.Via(t.Context(), admin.overHTTP, api.TokenRevoked{ID: parse[api.Token](t, first).ID}))(t)
	contains(t, create("1"), `"conflict"`)
}

func TestEventsNameTheirActorsAndNoToken(t *testing.T) {
	t.Parallel()
	k, ctx := start(t), t.Context()
	agent, remote := hold(t, k, api.Agent, "analyst"), hold(t, k, api.Worker, "rack")
	w := worker.New(remote.client(), worker.Config{Name: "a", Dir: t.TempDir(), Logger: k.Config.Logger})
	worker.Handle(w, "large", func(context.Context, *worker.Job, api.None) (string, error) { return strings.Repeat("x", 10_000), nil })
	working, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- w.Run(working) }()
	defer func() { stop(); want(t, "the worker's end", <-stopped, nil) }()

	client := agent.client().As("root")
	job := must(client.Submit(ctx, api.Request{Kind: "large"}))(t)
	want(t, "result", len(must(client.Wait(ctx, job.ID))(t).Result), 10_002)
	actors := map[string]string{}
	want(t, "reading the log", audit.Log(ctx, k.Log(), audit.Filter{}, false, func(e events.Event) error {
		actors[e.Type] = e.Actor
		want(t, "the log holds a token", bytes.Contains(must(json.Marshal(e))(t), []byte(agent.token.Text[len("kraal.agent.analyst."):])), false)
		return nil
	}), nil)
	want(t, "creator", actors["job.created"], "agent:analyst")
	want(t, "finisher", actors["job.succeeded"], "worker:rack/a")
}

func TestLimits(t *testing.T) {
	t.Parallel()
	k := nodetest.Start(t, node.Settings{HTTP: "127.0.0.1:0", MaxRate: 5})
	refused := func(invoke api.Invoker) (n int) {
		for range 200 {
			if code(api.ListJobs.Via(t.Context(), invoke, api.ListRequest{})) == problem.Limit {
				n++
			}
		}
		return n
	}
	hasty, admin := hold(t, k, api.Agent, "hasty"), hold(t, k, api.Admin, "ops")
	want(t, "limited over NATS", refused(hasty.client().Invoke) > 0, true)
	want(t, "limited over HTTP", refused(hasty.overHTTP) > 0, true)
	want(t, "another agent", code(api.ListJobs.Via(t.Context(), hold(t, k, api.Agent, "calm").overHTTP, api.ListRequest{})), "")
	want(t, "an admin's refusals", refused(admin.overHTTP), 0)
	for _, invoke := range []api.Invoker{admin.overHTTP, admin.client().Invoke} {
		want(t, "a request over 1 MiB", code(api.SubmitJob.Via(t.Context(), invoke, api.Request{Task: strings.Repeat("x", 1<<20)})), problem.TooLarge)
	}
}
