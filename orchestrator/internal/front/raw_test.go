package front_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// changes are the calls of JetStream's API that would change the log.
func changes() map[string]string {
	return map[string]string{
		"STREAM.PURGE." + stream.LogStream:                "",
		"STREAM.DELETE." + stream.LogStream:               "",
		"STREAM.UPDATE." + stream.LogStream:               `{"name":"KRAAL_LOG","max_msgs":1}`,
		"STREAM.MSG.DELETE." + stream.LogStream:           `{"seq":1}`,
		"STREAM.DELETE." + stream.BlobStream:              "",
		"CONSUMER.CREATE." + stream.LogStream + ".pushed": `{"stream_name":"KRAAL_LOG","config":{"name":"pushed","deliver_subject":"kraal.blob"}}`,
	}
}

func TestRawNATSAccessIsRefused(t *testing.T) {
	t.Parallel()
	k := start(t)
	other := api.Caller{Role: api.Agent, Name: "other"}
	for _, role := range api.Roles() {
		h, refusals := hold(t, k, role, "someone"), make(chan error, 1)
		conn := h.raw(nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err }))
		publish := []string{
			"kraal.log.job", stream.BlobSubject, "$JS.API.DIRECT.GET." + stream.BlobStream, "$KV.KRAAL_SECRETS.X", "kraal.reply.node._.x",
			other.Subject("job.list"), other.StoreSubject(api.StoreChunk), api.IntakePrefix + other.Name, api.NoticePrefix + other.Name, other.Inbox() + ".x",
		}
		for call, body := range changes() {
			publish = append(publish, "$JS.API."+call)
			reply := must(conn.RequestWithContext(t.Context(), h.StoreSubject(api.StoreAPI+"."+call), []byte(body)))(t)
			contains(t, string(reply.Data), "may not ask JetStream")
		}
		for _, subject := range publish {
			want(t, "publish", conn.Publish(subject, nil), nil)
			contains(t, receive(t, refusals).Error(), fmt.Sprintf("Permissions Violation for Publish to %q", subject))
		}
		subscribe := []string{">", "_INBOX.>", "kraal.reply.>", "kraal.reply." + string(role) + ".>", role.Inbox() + ".>", other.Inbox() + ".>", api.Subjects, api.StoreSubjects}
		if role == api.Agent {
			subscribe = append(subscribe, stream.LogSubjects, api.NoticePrefix+"*", api.WorkerSubjects)
		}
		for _, subject := range subscribe {
			must(conn.SubscribeSync(subject))(t)
			contains(t, receive(t, refusals).Error(), fmt.Sprintf("Permissions Violation for Subscription to %q", subject))
		}
	}
}

func TestNoReplyLandsInTheLog(t *testing.T) {
	t.Parallel()
	k := start(t)
	conns := map[api.Caller]*nats.Conn{}
	quiet := nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})
	for _, role := range api.Roles() {
		h := hold(t, k, role, "someone")
		conns[h.Caller] = h.raw(quiet)
	}
	key := must(datadir.ReadCredentials(filepath.Join(k.Config.Data, "keys", "worker.creds")))(t)
	keyed := must(nats.Connect(k.Node.URL(), append(key.Options(), quiet)...))(t)
	defer keyed.Close()
	conns[api.Caller{Role: api.Worker, Name: "keyed"}] = keyed

	const target = "kraal.log.job"
	for caller, conn := range conns {
		info := "STREAM.INFO." + stream.LogStream
		for _, subject := range []string{
			caller.Subject("job.list"), caller.StoreSubject(api.StoreChunk), caller.StoreSubject(api.StoreAPI + "." + info),
			"$JS.API." + info, stream.BlobSubject, api.IntakePrefix + caller.Name,
		} {
			want(t, "publish", conn.PublishRequest(subject, target, []byte("{}")), nil)
			want(t, "publish", conn.PublishMsg(&nats.Msg{Subject: subject, Header: nats.Header{"Nats-Trace-Dest": {target}}}), nil)
		}
		must(conn.RequestWithContext(t.Context(), caller.StoreSubject(api.StoreAPI+"."+info), nil))(t) // is relayed after the others
	}
	// A stray message would depose the leader at its next append, and break the replay.
	want(t, "a later job", run(t, k.Client, "true", nil).Status, api.Succeeded)
	want(t, "the log verifies", must(audit.Verify(t.Context(), k.Client))(t).OK, true)
}

func TestAuditorReadsAndStoresNothing(t *testing.T) {
	t.Parallel()
	k := start(t)
	job := run(t, k.Client, "echo made > out.txt", nil)
	auditor := hold(t, k, api.Auditor, "compliance").client()
	want(t, "the log verifies", must(audit.Verify(t.Context(), auditor))(t).OK, true)
	want(t, "artifacts", len(must(auditor.Workspace(t.Context(), job.ID, 0))(t).Artifacts()), 1)
	_, err := auditor.Store().Put(t.Context(), strings.NewReader("x"))
	contains(t, fmt.Sprint(err), "may not store")

	agent := hold(t, k, api.Agent, "analyst").client()
	layer := must(orchestrator.Call(t.Context(), auditor, api.ReadLayers, api.JobAt{ID: job.ID}))(t)[0]
	_, err = events.ReadRange(t.Context(), agent.Store(), layer.Blob, 0, layer.Size)
	_, logErr := agent.Log().End(t.Context())
	for _, err := range []error{err, logErr} {
		contains(t, fmt.Sprint(err), "may not ask JetStream")
	}
}
