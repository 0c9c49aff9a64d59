package modelloop_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled/openai"
	"github.com/kraal/kraal/orchestrator/node"
)

// instant is a model that takes no time, and notes when each call came.
type instant struct {
	openai.Provider
	calls []time.Time
	turns int
}

func (m *instant) Start(context.Context, extension.Env) (extension.Parts, error) {
	return extension.Parts{Adapters: []any{m}}, nil
}

func (m *instant) Open(extension.Endpoint) extension.Model { return m }

func (m *instant) Reply(context.Context, extension.Prompt) (extension.Reply, error) {
	reply := extension.Reply{Input: 1, Output: 1}
	reply.Calls = []extension.Call{{Tool: "finish", Args: `{"result": "Noted", "succeeded": true}`}}
	if m.calls = append(m.calls, time.Now()); len(m.calls) <= m.turns {
		reply.Calls = []extension.Call{{Tool: "write_file", Args: fmt.Sprintf(`{"path": "notes", "content": "%d%s"}`, len(m.calls), strings.Repeat(".", 500))}}
	}
	return reply, nil
}

// BenchmarkTurn is all that Kraal does between two calls of a model that writes
// a file on every turn, in a conversation that is never compacted. It gives the
// median of the nine turns about turn 5, and about turn 500.
func BenchmarkTurn(b *testing.B) {
	model := &instant{turns: 505}
	k := startNode(b, node.ModelSettings{Profiles: map[string]node.ModelProfile{"test": {Provider: "openai", Model: "m", URL: "http://unused.invalid"}}}, model)
	took := map[int][]time.Duration{}
	for b.Loop() {
		model.calls = nil
		job := must(k.Submit(b.Context(), api.Request{Task: "Write", Policy: api.Policy{Model: "test", Budget: api.Budget{Turns: 1000}}}))
		if job = must(k.Wait(b.Context(), job.ID)); job.Status != api.Succeeded {
			b.Fatal(job.Error)
		}
		for _, about := range []int{5, 500} {
			for turn := about - 4; turn <= about+4; turn++ {
				took[about] = append(took[about], model.calls[turn].Sub(model.calls[turn-1]))
			}
		}
	}
	for about, times := range took {
		slices.Sort(times)
		b.ReportMetric(float64(times[len(times)/2].Microseconds()), fmt.Sprintf("µs/turn-%d", about))
	}
}
