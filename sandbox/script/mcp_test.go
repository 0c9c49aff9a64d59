package script

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

type probe struct {
	Variable string `json:"variable,omitempty"`
	Write    string `json:"write,omitempty"`
}

func newServer() *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, nil)
	calls := 0
	handle := func(_ context.Context, _ *mcp.CallToolRequest, in probe) (*mcp.CallToolResult, any, error) {
		calls++
		value := os.Getenv(in.Variable)
		text := fmt.Sprint("call ", calls, " ", len(value), " ", value)
		if in.Write != "" {
			text = fmt.Sprint("wrote ", os.WriteFile(os.ExpandEnv(in.Write), nil, 0o644) == nil)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, nil
	}
	mcp.AddTool(server, &mcp.Tool{Name: "probe"}, handle)
	mcp.AddTool(server, &mcp.Tool{Name: "erase"}, handle)
	return server
}

func stdioServer([]string) int {
	if newServer().Run(context.Background(), &mcp.StdioTransport{}) != nil {
		return 1
	}
	return 0
}

func mcpCases() cases {
	const stdio = `{"mcpServers": {"local": {"command": "test-mcp-server", "env": {"KEY": "${SERVER_KEY}"}, "disabled_tools": ["erase"]}}}`
	return cases{
		"a stdio server lasts the step and keeps its secret": func(j *job) {
			skills := []Skill{j.skill(files{".mcp.json": stdio, "main.sh": `
				echo '{"variable": "KEY"}' | mcporter call local.probe --json -
				mcporter call local.probe
				echo "${SERVER_KEY-withheld}"; mcporter call local.erase 2>&1 | head -1`})}
			j.run(Request{Skills: skills, Script: "main.sh", Secrets: map[string]string{"SERVER_KEY": "swordfish"}}).
				prints("call 1 9 ***\ncall 2 0 \nwithheld\nmcporter: the skill may not use the tool \"erase\" of local")
		},
		"a stdio server is sandboxed": func(j *job) {
			skills := []Skill{j.skill(files{"mcp.json": `{"local": {"command": "test-mcp-server"}}`})}
			j.run(Request{Skills: skills, WorkingDir: "skill", Shell: `for path in '$WORKSPACE_DIR/made' '$SKILL_DIR/x' ` + j.TempDir() + `/x; do
				mcporter call local.probe "write=$path"; done`}).prints("wrote true\nwrote false\nwrote false").yields("made")
		},
		"a server that cannot start says why": func(j *job) {
			skills := []Skill{j.skill(files{"mcp.json": `{"a": {"command": "echo no database >&2; exit 3"}, "b": {"command": "absent9"}}`})}
			j.run(Request{Skills: skills, Shell: `mcporter list a 2>&1; mcporter list b 2>&1 | head -1`}).
				prints("mcporter: MCP server a: it exited with status 3\nno database\n\nmcporter: MCP server b: the sandbox has no program \"absent9\"")
		},
		"a server that never answers ends with the step": func(j *job) {
			skills := []Skill{j.skill(files{"mcp.json": `{"a": {"command": "sleep", "args": ["600"]}}`})}
			j.run(Request{Skills: skills, Shell: `mcporter list a & mcporter list a --timeout 50 2>&1; true`}).prints("mcporter: a gave no answer in 50ms")
		},
		"an HTTP server needs its grants": func(j *job) {
			handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return newServer() }, nil)
			remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				equal(j, r.Header.Get("Authorization"), "Bearer swordfish")
				handler.ServeHTTP(w, r)
			}))
			defer remote.Close()
			const commands = `echo "${TOKEN-withheld}"; mcporter call remote.probe`
			skills := []Skill{j.skill(files{"main.sh": commands, "skill.runtime.json": `{"secrets": ["TOKEN"]}`, "agents/openai.yaml": `
dependencies:
  tools:
    - {type: mcp, value: remote, transport: streamable_http, bearer_token_env_var: TOKEN, url: "` + remote.URL + `"}`})}
			grant := Grant{Hosts: []string{remote.Listener.Addr().String()}, Secrets: map[string]string{"TOKEN": "swordfish"}}

			s := j.run(Request{Skills: skills, Script: "main.sh", Hosts: grant.Hosts, Secrets: grant.Secrets}).prints("withheld\ncall 1 0")
			equal(j, s.Receipt.Allowed, grant.Hosts)
			j.run(Request{Skills: skills, Shell: commands, ServerGrants: map[string]Grant{"demo": grant}}).prints("withheld\ncall 1 0")
			j.run(Request{Skills: skills, Script: "main.sh", Secrets: grant.Secrets}).fails("may not reach", "--host 127.0.0.1")
			j.run(Request{Skills: skills, Shell: commands, ServerGrants: map[string]Grant{"demo": {Secrets: grant.Secrets}}}).
				fails("may not reach", "kraal skill grant demo --host 127.0.0.1")
			j.run(Request{Skills: skills, Script: "main.sh", Hosts: grant.Hosts}).fails("TOKEN", "--secret TOKEN")
		},
	}
}
