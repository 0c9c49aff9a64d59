package front_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kraal/kraal/orchestrator/api"
)

// BenchmarkFronts times one agent's requests, one after another, on a node with
// a thousand jobs. Each job waits for one that never runs, so none costs a slot.
// A list is a page of 20.
func BenchmarkFronts(b *testing.B) {
	for _, front := range []string{"NATS", "HTTP", "MCP-HTTP", "MCP-local"} {
		b.Run(front, func(b *testing.B) {
			k := start(b)
			h := hold(b, k, api.Agent, "analyst")
			client := h.client()
			first := must(client.Submit(b.Context(), api.Request{Kind: "unclaimed"}))(b)
			requests := make([]api.Request, 1000)
			for i := range requests {
				requests[i] = api.Request{Steps: []api.Step{{Run: "true"}}, After: []string{first.ID}}
			}
			shown := must(client.SubmitBatch(b.Context(), requests))(b)[0].ID

			invoke := map[string]api.Invoker{"NATS": client.Invoke, "HTTP": h.overHTTP}[front]
			var session *mcp.ClientSession
			if front == "MCP-HTTP" {
				session = must(h.mcp())(b)
			} else if invoke == nil {
				session = h.local(b.TempDir(), k.Config.Data)
			}
			submit, show := fmt.Sprintf(`{"steps":[{"run":"true"}],"after":[%q]}`, first.ID), fmt.Sprintf(`{"id":%q}`, shown)
			for _, c := range []struct{ op, request, tool, arguments string }{
				{"show", show, "show_background_job_details", show},
				{"list", `{"limit":20,"brief":true}`, "list_background_jobs", `{}`},
				{"submit", submit, "create_background_job", submit},
			} {
				b.Run(c.op, func(b *testing.B) {
					for b.Loop() {
						if invoke != nil {
							must(invoke(b.Context(), "job."+c.op, json.RawMessage(c.request)))(b)
						} else if reply := tool(b, session, c.tool, c.arguments); strings.HasPrefix(reply, "refused") {
							b.Fatal(reply)
						}
					}
				})
			}
		})
	}
}
