package mcporter

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

const maxRequest = 16 << 20

// request is what the tool asks of the broker.
type request struct {
	Call      bool            `json:"call,omitempty"`     // otherwise list
	Selector  string          `json:"selector,omitempty"` // SERVER or SERVER.TOOL; empty lists the servers
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// reply is the broker's answer. One of Error, Result, Server and Servers is set.
type reply struct {
	Error   *problem.Error  `json:"error,omitempty"`
	Result  json.RawMessage `json:"result,omitempty"`
	Server  string          `json:"server,omitempty"`
	Tools   []tool          `json:"tools,omitempty"`
	Servers []string        `json:"servers,omitempty"`
}

type tool struct {
	Name         string `json:"name"`
	Description  string `json:"description,omitempty"`
	InputSchema  any    `json:"inputSchema,omitempty"`
	OutputSchema any    `json:"outputSchema,omitempty"`
}

// Broker answers the mcporter commands of one run. It connects to a server when
// that is first used, and keeps the session until it is closed.
type Broker struct {
	ctx    context.Context
	cancel context.CancelFunc
	links  []*link
	mask   func(string) string

	serving sync.RWMutex // held for reading by each request
}

// NewBroker serves endpoints; where two share a name, the first. Every reply
// passes through mask, so that a server cannot hand a script its credentials.
func NewBroker(ctx context.Context, endpoints []Endpoint, mask func(string) string) *Broker {
	b := &Broker{mask: mask}
	b.ctx, b.cancel = context.WithCancel(ctx)
	for _, e := range endpoints {
		b.links = append(b.links, &link{Endpoint: e})
	}
	return b
}

// Close ends every session, and returns once the servers' processes are gone.
func (b *Broker) Close() {
	b.cancel()
	b.serving.Lock()
	defer b.serving.Unlock()
	var closing sync.WaitGroup
	for _, l := range b.links {
		closing.Go(l.close)
	}
	closing.Wait()
}

func (b *Broker) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	b.serving.RLock()
	defer b.serving.RUnlock()
	ctx, cancel := context.WithCancel(b.ctx)
	defer cancel()
	defer context.AfterFunc(r.Context(), cancel)()

	var (
		req    request
		answer reply
	)
	err := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxRequest)).Decode(&req)
	if err != nil {
		err = problem.New(problem.Invalid, "the request is malformed or over %d MiB", maxRequest>>20)
	} else if err = ctx.Err(); err == nil {
		answer, err = b.answer(ctx, req)
	}
	if err != nil {
		answer = reply{Error: problem.From(err)}
	}
	if err := writeMasked(w, answer, b.mask); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
	}
}

func (b *Broker) answer(ctx context.Context, req request) (reply, error) {
	var (
		chosen *link
		names  []string
	)
	for _, l := range b.links {
		names = append(names, l.Name)
		// Names of servers and of tools may both hold dots.
		if strings.HasPrefix(req.Selector+".", l.Name+".") && (chosen == nil || len(l.Name) > len(chosen.Name)) {
			chosen = l
		}
	}
	if req.Selector == "" && !req.Call {
		return reply{Servers: names}, nil
	}
	if chosen == nil {
		server, _, _ := strings.Cut(req.Selector, ".")
		return reply{}, problem.New(problem.NotFound, "the skill declares no MCP server %q", server).
			WithHint("%s", suggestion(server, names, "declare it in agents/openai.yaml or the plugin's mcp.json"))
	}
	name := strings.TrimPrefix(req.Selector[len(chosen.Name):], ".")
	if req.Call && name == "" {
		return reply{}, problem.New(problem.Invalid, "no tool is named").WithHint("write %s.TOOL", chosen.Name)
	}
	if name != "" && !chosen.allows(name) {
		return reply{}, problem.New(problem.Forbidden, "the skill may not use the tool %q of %s", name, chosen.Name).
			WithHint("see enabled_tools and disabled_tools where the server is declared")
	}

	session, err := chosen.connect(ctx)
	if err != nil {
		return reply{}, err
	}
	var answer reply
	if req.Call {
		answer, err = call(ctx, session, name, req.Arguments)
	} else {
		answer, err = list(ctx, session, chosen.Server, name)
	}
	return answer, chosen.explain(err)
}

func call(ctx context.Context, session *mcp.ClientSession, name string, arguments json.RawMessage) (reply, error) {
	params := &mcp.CallToolParams{Name: name}
	if arguments != nil {
		params.Arguments = arguments
	}
	result, err := session.CallTool(ctx, params)
	if err != nil {
		return reply{}, err
	}
	raw, err := json.Marshal(result)
	return reply{Result: raw}, err
}

// list describes the tool name, or if that is empty all that the filters allow.
func list(ctx context.Context, session *mcp.ClientSession, s Server, name string) (reply, error) {
	answer := reply{Server: s.Name}
	var others []string
	for t, err := range session.Tools(ctx, nil) {
		switch {
		case err != nil:
			return reply{}, err
		case !s.allows(t.Name):
		case name == "" || name == t.Name:
			answer.Tools = append(answer.Tools, tool{t.Name, t.Description, t.InputSchema, t.OutputSchema})
		default:
			others = append(others, t.Name)
		}
	}
	if name != "" && answer.Tools == nil {
		return reply{}, problem.New(problem.NotFound, "it has no tool %q", name).
			WithHint("%s", suggestion(name, others, "mcporter list "+s.Name+" shows its tools"))
	}
	return answer, nil
}

func suggestion(word string, choices []string, otherwise string) string {
	if near := userfile.Suggest(word, choices); near != "" {
		return fmt.Sprintf("did you mean %q?", near)
	}
	return otherwise
}

// writeMasked writes v as JSON, with mask applied to each of its string values.
func writeMasked(w io.Writer, v any, mask func(string) string) error {
	data, err := json.Marshal(v)
	if err != nil {
		return err
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&v); err != nil {
		return err
	}
	var walk func(any) any
	walk = func(v any) any {
		switch v := v.(type) {
		case string:
			return mask(v)
		case []any:
			for i := range v {
				v[i] = walk(v[i])
			}
		case map[string]any:
			for key := range v {
				v[key] = walk(v[key])
			}
		}
		return v
	}
	return printJSON(w, walk(v))
}
