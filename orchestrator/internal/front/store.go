package front

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// relay passes a caller's request on to JetStream, which answers the caller
// directly. See api.StoreSubjects for why. No header is passed on, since some
// name subjects too.
func (f *NATS) relay(msg *nats.Msg) {
	caller, request, err := api.ParseSubject(msg.Subject)
	if err != nil || !caller.Owns(msg.Reply) {
		return
	}
	onward := &nats.Msg{Reply: msg.Reply, Data: msg.Data}
	switch call, isCall := strings.CutPrefix(request, api.StoreAPI+"."); {
	case request == api.StoreChunk:
		onward.Subject, onward.Header = stream.BlobSubject, nats.Header{stream.UploaderHeader: {caller.Actor()}}
		err = f.mayStore(caller)
	case isCall && caller.Role != api.Agent && onlyReads(call, msg.Data):
		onward.Subject = jetstream.DefaultAPIPrefix + call
	default:
		err = problem.New(problem.Forbidden, "the role %s may not ask JetStream for that", caller.Role)
	}
	if err != nil {
		refusal, _ := json.Marshal(map[string]any{"error": jetstream.APIError{Code: status(problem.From(err).Code), Description: err.Error()}})
		onward = &nats.Msg{Subject: msg.Reply, Data: refusal}
	}
	_ = f.conn.PublishMsg(onward) // what is lost is asked for again
}

func (f *NATS) mayStore(caller api.Caller) error {
	switch caller.Role {
	case api.Auditor:
		return problem.New(problem.Forbidden, "an auditor may not store files")
	case api.Agent:
		return f.service.Node.Room()
	}
	return nil
}

// onlyReads reports whether a call of JetStream's API reads the log or the blob
// store, and has no lasting effect.
func onlyReads(call string, body []byte) bool {
	switch call {
	case "STREAM.INFO." + stream.LogStream, "STREAM.MSG.GET." + stream.LogStream, "STREAM.INFO." + stream.BlobStream,
		"DIRECT.GET." + stream.BlobStream, "STREAM.MSG.GET." + stream.BlobStream:
		return true
	}
	verb, _, _ := strings.Cut(call, "."+stream.LogStream+".")
	switch verb {
	case "CONSUMER.INFO", "CONSUMER.MSG.NEXT", "CONSUMER.DELETE":
		return verb != call // a consumer's name is random, and no caller can list them
	case "CONSUMER.CREATE":
		var create struct {
			Config struct {
				Durable string        `json:"durable_name"`
				Deliver string        `json:"deliver_subject"` // JetStream would publish there
				Idle    time.Duration `json:"inactive_threshold"`
			} `json:"config"`
		}
		return verb != call && json.Unmarshal(body, &create) == nil &&
			create.Config.Durable == "" && create.Config.Deliver == "" && create.Config.Idle <= 5*time.Minute
	}
	return false
}
