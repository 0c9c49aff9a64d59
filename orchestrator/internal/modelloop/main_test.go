package modelloop_test

import (
	"io"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled/anthropic"
	"github.com/kraal/kraal/orchestrator/extension/bundled/openai"
	"github.com/kraal/kraal/orchestrator/internal/modeltest"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
	"github.com/kraal/kraal/workspace"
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

type (
	request = modeltest.Request
	reply   = modeltest.Reply
)

var use, finish = modeltest.Use, modeltest.Finish

// rig is a node whose profile "test" is a model that takes its turns from a list.
type rig struct {
	*nodetest.Kraal
	*testing.T
	server *modeltest.Server

	mu    sync.Mutex
	turns []turn
}

// turn is a reply, to a prompt whose latest message must hold hears.
type turn struct {
	hears string
	says  reply
	also  func(request)
}

func start(t *testing.T, provider string, adjust ...func(*node.ModelSettings)) *rig {
	r := &rig{T: t}
	r.server = modeltest.Start(t, r.next)
	settings := node.ModelSettings{Profiles: map[string]node.ModelProfile{"test": {Provider: provider, Model: "m", URL: r.server.URL(provider)}}}
	for _, f := range adjust {
		f(&settings)
	}
	r.Kraal = startNode(t, settings, openai.Provider{}, anthropic.Provider{})
	t.Cleanup(func() {
		if len(r.turns) > 0 {
			t.Errorf("the model was never told %q", r.turns[0].hears)
		}
	})
	return r
}

func startNode(t testing.TB, settings node.ModelSettings, extensions ...extension.Extension) *nodetest.Kraal {
	k := nodetest.Start(t, node.Settings{Models: settings})
	k.Restart(func() { k.Config.Extensions = extensions })
	return k
}

func (r *rig) expect(turns ...turn) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.turns = append(r.turns, turns...)
}

func (r *rig) next(prompt request) reply {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.turns) == 0 {
		r.Errorf("the model has nothing to say to %q", prompt.Last())
		return reply{Status: 400}
	}
	t := r.turns[0]
	if r.turns = r.turns[1:]; t.also != nil {
		t.also(prompt)
	}
	r.holds(prompt.Last(), t.hears)
	return t.says
}

func (r *rig) holds(text string, parts ...string) {
	r.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			r.Errorf("no %q in:\n%s", part, text)
		}
	}
}

// run submits a job for the model, and returns it once it has settled.
func (r *rig) run(job api.Request, want api.Status) api.Job {
	r.Helper()
	job.Model = "test"
	return r.settle(must(r.Submit(r.Context(), job)).ID, want)
}

func (r *rig) settle(id string, want api.Status) api.Job {
	r.Helper()
	job := must(r.Wait(r.Context(), id))
	if job.Status != want {
		r.Fatalf("the job %s, with %v; its trajectory: %+v", job.Status.Phrase(), job.Error, call(r, api.ReadTrajectory, api.TrajectoryRequest{ID: id}))
	}
	return job
}

func call[Req, Resp any](r *rig, op api.Op[Req, Resp], request Req) Resp {
	return must(orchestrator.Call(r.Context(), r.Client, op, request))
}

func (r *rig) file(job api.Job, name string) string {
	tree := must(workspace.Load(r.Context(), r.Store(), api.Packs(call(r, api.ReadLayers, api.JobAt{ID: job.ID}))...))
	file := must(tree.Open(r.Context(), name))
	defer file.Close()
	return string(must(io.ReadAll(file)))
}

func (r *rig) install(files map[string]string) {
	folder := fstest.MapFS{}
	for name, text := range files {
		folder[name] = &fstest.MapFile{Data: []byte(text)}
	}
	must(load.AddFS(r.Context(), r.Library(), folder, "test", load.Options{}))
}

func skill(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\nHow to " + name + ".\n"
}
