package audit_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
	"github.com/kraal/kraal/orchestrator/worker"
)

var update = flag.Bool("update", false, "rewrite the reference in docs/events.md and the stored log in testdata")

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

// story is a node with a short history that has a little of everything.
type story struct {
	*nodetest.Kraal
	t testing.TB

	v1, v2  string // the versions of the skill greeter
	report  string // analyst's job, which ran v1 on an input, asked, and ran a command
	other   string // scout's job, which ran v2
	failed  string // a job that failed, and was retried and failed again
	secret  string // granted to greeter
	private string // in the other job only
}

func do[Req, Resp any](s *story, op api.Op[Req, Resp], request Req) Resp {
	return must(orchestrator.Call(s.t.Context(), s.As("alice"), op, request))
}

func start(t testing.TB) *story {
	return &story{Kraal: nodetest.Start(t, node.Settings{Sandbox: "none"}), t: t, secret: rand.Text(), private: rand.Text()}
}

func tell(t *testing.T) *story {
	s := start(t)
	s.v1 = s.install("hello")
	do(s, api.SetSecret, api.Secret{Name: "TOKEN", Value: s.secret})
	do(s, api.GrantSkill, library.Grant{Agent: "analyst", Name: "greeter", Access: library.Access{Secrets: []string{"TOKEN"}}})
	retired := do(s, api.AddLesson, library.AddLesson{ID: api.NewID(), Agent: "analyst", Skill: "greeter", Text: "Shout."})
	do(s, api.RetireLesson, library.RetireLesson{ID: retired.ID})
	do(s, api.AddLesson, library.AddLesson{ID: api.NewID(), Agent: "analyst", Skill: "greeter", Text: "Be brief."})
	do(s, api.AddLesson, library.AddLesson{ID: api.NewID(), Agent: "scout", Skill: "greeter", Text: "Be quick."})

	greet := api.Step{Skill: "greeter", Script: "greet.sh"}
	s.report = s.run(api.WaitingOnUser, api.Request{
		Agent: "analyst", Files: map[string]string{"name.txt": "ann"}, Steps: []api.Step{greet, {Ask: "Publish?"}, {Run: "cp greeting.txt final.txt"}},
	})
	s.v2 = s.install("howdy")
	s.other = s.run(api.Succeeded, api.Request{Agent: "scout", Title: s.private, Files: map[string]string{"name.txt": s.private}, Steps: []api.Step{greet}})
	do(s, api.SendJob, api.Message{ID: s.report, Text: "yes"})
	s.await(s.report, api.Succeeded)

	do(s, api.SwitchSkill, library.SwitchSkill{Agent: "analyst", Name: "greeter", To: library.Disable})
	do(s, api.AddLesson, library.AddLesson{ID: api.NewID(), Agent: "analyst", Skill: "greeter", Text: "Too late."})
	s.failed = s.run(api.Failed, api.Request{Steps: []api.Step{{Run: "echo no >&2; exit 1"}}})
	do(s, api.RetryJob, api.JobID{ID: s.failed})
	s.await(s.failed, api.Failed)
	return s
}

func (s *story) install(word string) (digest string) {
	must(load.AddFS(s.t.Context(), s.As("alice").Library(), fstest.MapFS{
		"greeter/SKILL.md":           {Data: []byte("---\nname: greeter\ndescription: Greets someone.\n---\nRun greet.sh.\n")},
		"greeter/skill.runtime.json": {Data: []byte(`{"secrets": ["TOKEN"]}`)},
		"greeter/greet.sh":           {Data: []byte("#!/bin/sh\necho " + word + " $(cat name.txt) | tee greeting.txt\n")},
	}, "skills", load.Options{}))
	return do(s, api.ListVersions, api.Named{Name: "greeter"})[0].Digest
}

func (s *story) run(want api.Status, request api.Request) (id string) {
	id = must(s.As("alice").Submit(s.t.Context(), request)).ID
	s.await(id, want)
	return id
}

func (s *story) await(id string, want api.Status) {
	s.t.Helper()
	if job := must(s.Wait(s.t.Context(), id)); job.Status != want {
		s.t.Fatalf("the job %s: %v", job.Status.Phrase(), job.Error)
	}
}

// handle runs jobs of the kind "task", which fail if their args are true.
func (s *story) handle() {
	s.Work(worker.Config{Slots: 500}, func(w *worker.Worker) {
		worker.Handle(w, "task", func(_ context.Context, _ *worker.Job, fail bool) (any, error) {
			if fail {
				return nil, worker.Final(errors.New("as asked"))
			}
			return nil, nil
		})
	})
}

func (s *story) verify(options ...audit.Option) audit.Verdict {
	return must(audit.Verify(s.t.Context(), s.Client, options...))
}

func (s *story) events(f audit.Filter) (found []events.Event) {
	must(0, audit.Log(s.t.Context(), s.Log(), f, false, func(e events.Event) error { found = append(found, e); return nil }))
	return found
}

// first returns a job's first event of a type.
func (s *story) first(job, eventType string) events.Event {
	return s.events(audit.Filter{Job: job, Type: eventType})[0]
}

func (s *story) seal() events.Seal {
	return must(events.OpenSeal(do(s, api.Seal, api.None{}).Note, do(s, api.ShowSealKey, api.None{}).Key))
}

func (s *story) export(job string) []byte {
	var bundle bytes.Buffer
	must(audit.Export(s.t.Context(), s.Client, job, &bundle, nil))
	return bundle.Bytes()
}

func verifyBundle(t *testing.T, bundle []byte, key string) (audit.Verdict, *audit.Bundle) {
	t.Helper()
	verdict, opened, err := audit.VerifyBundle(t.Context(), io.NewSectionReader(bytes.NewReader(bundle), 0, int64(len(bundle))), key)
	if err != nil {
		t.Fatal(err)
	}
	return verdict, opened
}

// message is what JetStream stores.
type message struct {
	Subject string      `json:"subject"`
	Header  nats.Header `json:"header,omitempty"`
	Text    string      `json:"text,omitempty"` // of a frame
	Data    []byte      `json:"data,omitempty"` // of a chunk
}

// jetStream connects with the rights of the node itself.
func (s *story) jetStream() jetstream.JetStream {
	creds := must(datadir.ReadCredentials(datadir.Dir(s.Config.Data).Credentials("node")))
	conn := must(nats.Connect(s.Node.URL(), append(creds.Options(), nats.NoReconnect())...))
	s.t.Cleanup(conn.Close)
	return must(jetstream.New(conn))
}

func (s *story) dump(name string) (all []message) {
	stored := must(s.jetStream().Stream(s.t.Context(), name))
	for seq := range stored.CachedInfo().State.LastSeq {
		msg := must(stored.GetMsg(s.t.Context(), seq+1))
		m := message{Subject: msg.Subject, Data: msg.Data}
		if name == stream.LogStream {
			m.Header, m.Text, m.Data = nats.Header{}, string(msg.Data), nil
			for key, value := range msg.Header {
				if strings.HasPrefix(key, "Kraal-") {
					m.Header[key] = value
				}
			}
		}
		all = append(all, m)
	}
	return all
}

// replace makes a stream anew behind the node's back.
func (s *story) replace(name string, all []message) {
	js, ctx := s.jetStream(), s.t.Context()
	must(0, js.DeleteStream(ctx, name))
	must(0, stream.Create(ctx, js))
	for _, m := range all {
		must(js.PublishMsg(ctx, &nats.Msg{Subject: m.Subject, Header: m.Header, Data: append([]byte(m.Text), m.Data...)}))
	}
}

// forge replaces the log with a correctly numbered and hashed one of these events.
func (s *story) forge(all []events.Event) {
	s.replace(stream.LogStream, nil)
	schema := api.NewSchema()
	log, framer := stream.NewLog(s.jetStream(), schema), events.NewFramer(schema, events.Head{}, "forger")
	for i, e := range all {
		e.Seq, e.Type = uint64(i+1), e.Data.EventType()
		must(0, framer.Add([]events.Event{e}))
	}
	for {
		f, _, err := framer.Next()
		if must(f, err) == nil {
			return
		}
		must(0, log.Append(s.t.Context(), f))
	}
}

func (s *story) index() string { return filepath.Join(s.Config.Data, "index.db") }

// reindex restarts the node so that it believes whatever the log now says.
func (s *story) reindex() { s.Restart(func() { must(0, os.Remove(s.index())) }) }

func wantFault(t *testing.T, v audit.Verdict, seq uint64, words string) {
	t.Helper()
	if v.OK || v.BadEvent != seq || !strings.Contains(v.Error.Message, words) {
		t.Errorf("want event %d and %q; got event %d and %v", seq, words, v.BadEvent, v.Error)
	}
}
