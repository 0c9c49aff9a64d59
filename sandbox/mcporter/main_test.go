package mcporter

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// serve starts a server whose tool "echo" returns its arguments as text.
func serve(t *testing.T, inspect func(*http.Request)) string {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{PageSize: 1})
	add := func(name string, result func(arguments string) *mcp.CallToolResult) {
		server.AddTool(&mcp.Tool{Name: name, Description: "about " + name, InputSchema: json.RawMessage(`{"type":"object"}`)},
			func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return result(string(r.Params.Arguments)), nil
			})
	}
	text := func(text string) *mcp.CallToolResult {
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}
	}
	add("echo", text)
	add("say.hello", func(string) *mcp.CallToolResult { return text("hello") })
	add("structured", func(string) *mcp.CallToolResult {
		return &mcp.CallToolResult{StructuredContent: map[string]int{"n": 1}}
	})
	add("fail", func(string) *mcp.CallToolResult {
		result := text("")
		result.Content = nil
		result.SetError(errors.New("no luck"))
		return result
	})
	add("hidden", func(string) *mcp.CallToolResult {
		t.Error("a disabled tool was called")
		return text("")
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	remote := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		inspect(r)
		handler.ServeHTTP(w, r)
	}))
	t.Cleanup(remote.Close)
	return remote.URL
}

// brokerFor returns a function that runs a command line against s.
func brokerFor(t *testing.T, s Server) func(line, stdin string) (int, string) {
	broker := NewBroker(t.Context(),
		[]Endpoint{{Server: s, Granted: map[string]string{"TOKEN": "swordfish"}, HTTP: http.DefaultTransport}},
		strings.NewReplacer("swordfish", "***").Replace)
	proxy := httptest.NewServer(broker)
	t.Cleanup(func() { broker.Close(); proxy.Close() })
	return func(line, stdin string) (int, string) {
		var out strings.Builder
		status := run(strings.Fields(line), proxy.URL, strings.NewReader(stdin), &out, &out)
		return status, strings.Join(strings.Fields(out.String()), " ")
	}
}

func TestCommands(t *testing.T) {
	mcporter := brokerFor(t, Server{
		Name: "my.s", Disabled: []string{"hidden"}, Bearer: "TOKEN", Headers: map[string]string{"X-Zone": "${ZONE:-eu}"},
		URL: serve(t, func(r *http.Request) {
			if r.Header.Get("Authorization") != "Bearer swordfish" || r.Header.Get("X-Zone") != "eu" {
				t.Errorf("a request has the headers %v", r.Header)
			}
		}),
	})
	for _, c := range []struct {
		line, stdin string
		status      int
		want        string
	}{
		{"list", "", 0, "my.s"},
		{"list my.s", "", 0, "my.s.fail about fail my.s.say.hello about say.hello"},
		{"list my.s.echo --schema --json", "", 0, `"name": "my.s", "status": "ok", "tools": [ { "name": "echo", "description": "about echo", "inputSchema": { "type": "object" } } ]`},
		{"list my.s.ecoh", "", 1, `did you mean "echo"?`},
		{"list my.s.hidden --json", "", 1, "may not use"},
		{"list other.x", "", 1, `no MCP server "other"`},

		{"call my.s.echo --json - --output json", `{"id": 9007199254740993, "t": "é"}`, 0, `{ "id": 9007199254740993, "t": "é" }`},
		{`call my.s.echo --args {"a":1} b=2 c=swordfish`, "", 0, `{"a":1,"b":2,"c":"***"}`},
		{"call my.s.structured --output json", "", 0, `{ "n": 1 }`},
		{"call my.s.say.hello --output json", "", 0, `"content": [ { "text": "hello", "type": "text" } ]`},
		{"call my.s.fail", "", 1, "no luck"},
		{"call my.s.absent", "", 1, "absent"},
		{"call my.s.hidden", "", 1, "may not use"},
		{"call my.s", "", 1, "no tool is named"},

		{"call my.s.echo --json -", "[1]", 2, "one JSON object"},
		{"call my.s.echo --http-url x", "", 2, "unknown flag"},
		{"auth my.s", "", 2, "list and call"},
		{"--help", "", 0, "usage:"},
	} {
		if status, out := mcporter(c.line, c.stdin); status != c.status || !strings.Contains(out, c.want) {
			t.Errorf("mcporter %s: got %d and %s\nwant %d and %s", c.line, status, out, c.status, c.want)
		}
	}
}

func TestTokenDoesNotFollowARedirect(t *testing.T) {
	elsewhere := serve(t, func(r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("another origin got the token")
		}
	})
	first := httptest.NewServer(http.RedirectHandler(elsewhere, http.StatusTemporaryRedirect))
	t.Cleanup(first.Close)
	if _, out := brokerFor(t, Server{Name: "s", URL: first.URL, Bearer: "TOKEN"})("call s.say.hello", ""); out != "hello" {
		t.Errorf("got %s", out)
	}
}
