package front_test

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

// must returns the value of a call that must not fail, as in must(call())(t).
func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func want[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// code returns the code of a call's error, or "" if it has none.
func code[T any](_ T, err error) problem.Code {
	if err == nil {
		return ""
	}
	return problem.From(err).Code
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(20 * time.Second):
		t.Fatal("nothing came")
	}
	return value
}

func start(t testing.TB) *nodetest.Kraal {
	return nodetest.Start(t, node.Settings{HTTP: "127.0.0.1:0", Sandbox: "none"})
}

// holder is the holder of a token, who reaches a node through any front.
type holder struct {
	api.Caller
	token api.NewToken
	t     testing.TB
	k     *nodetest.Kraal
}

func hold(t testing.TB, k *nodetest.Kraal, role api.Role, name string) holder {
	token := must(orchestrator.Call(t.Context(), k.Client, api.CreateToken, api.TokenRequest{Role: role, Name: name}))(t)
	return holder{api.Caller{Role: role, Name: name}, token, t, k}
}

func (h holder) client() *orchestrator.Client {
	client := must(orchestrator.Connect(orchestrator.Options{Data: h.k.Config.Data, Token: h.token.Text}))(h.t)
	h.t.Cleanup(client.Close)
	return client
}

// raw connects as a stock NATS client does.
func (h holder) raw(options ...nats.Option) *nats.Conn {
	conn := must(nats.Connect(h.k.Node.URL(), append(options, nats.Token(h.token.Text), nats.CustomInboxPrefix(h.Inbox()))...))(h.t)
	h.t.Cleanup(conn.Close)
	return conn
}

// RoundTrip adds the token to a request.
func (h holder) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+h.token.Text)
	return http.DefaultTransport.RoundTrip(r)
}

// open sends a request such as "GET /v1/jobs". Headers come as name and value.
func (h holder) open(request, body string, headers ...string) (int, io.ReadCloser) {
	method, path, _ := strings.Cut(request, " ")
	r := must(http.NewRequestWithContext(h.t.Context(), method, h.k.Node.HTTP()+path, strings.NewReader(body)))(h.t)
	for ; len(headers) > 0; headers = headers[2:] {
		r.Header.Set(headers[0], headers[1])
	}
	response := must(h.RoundTrip(r))(h.t) //nolint:bodyclose // the caller closes it
	return response.StatusCode, response.Body
}

func (h holder) http(request, body string, headers ...string) (int, string) {
	status, reply := h.open(request, body, headers...)
	defer reply.Close()
	return status, string(must(io.ReadAll(reply))(h.t))
}

// overHTTP is an api.Invoker.
func (h holder) overHTTP(_ context.Context, op string, request json.RawMessage) (json.RawMessage, error) {
	status, reply := h.http("POST /v1/"+op, string(request))
	if status != http.StatusOK {
		return nil, parse[struct{ Error *api.Error }](h.t, reply).Error
	}
	return json.RawMessage(reply), nil
}

func (h holder) mcp() (*mcp.ClientSession, error) {
	transport := &mcp.StreamableClientTransport{Endpoint: h.k.Node.HTTP() + "/mcp", HTTPClient: &http.Client{Transport: h}, MaxRetries: -1}
	return connectMCP(h.t, transport)
}

func connectMCP(t testing.TB, transport mcp.Transport) (*mcp.ClientSession, error) {
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil)
	if err == nil {
		t.Cleanup(func() { _ = session.Close() })
	}
	return session, err
}

// tool calls a tool with arguments in JSON. A refusal starts with "refused: ".
func tool(t testing.TB, session *mcp.ClientSession, name, arguments string) string {
	t.Helper()
	result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: name, Arguments: json.RawMessage(arguments)}))(t)
	text := result.Content[0].(*mcp.TextContent).Text
	if result.IsError {
		return "refused: " + text
	}
	return text
}

func parse[T any](t testing.TB, text string) (value T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%v in %.300s", err, text)
	}
	return value
}

func contains(t testing.TB, text, part string) {
	t.Helper()
	if !strings.Contains(text, part) {
		t.Errorf("no %q in %.500s", part, text)
	}
}

// run returns a job of one shell command, once it has ended.
func run(t testing.TB, client *orchestrator.Client, command string, files map[string]string) api.Job {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	job := must(client.Submit(ctx, api.Request{Steps: []api.Step{{Run: command}}, Files: files}))(t)
	return must(client.Wait(ctx, job.ID))(t)
}
