// Package modeltest is a scripted model on loopback, for tests only. It speaks
// OpenAI's and Anthropic's protocols, and fails the test on a request that
// breaks one of their rules about tools.
package modeltest

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"testing"
)

// Request is a prompt in either protocol.
type Request struct {
	System   string
	Tools    []string
	Messages []Message
	Key      string
	Body     string
}

// Message is from "user", "assistant" or "tool".
type Message struct {
	Role, Text string
	Calls      []Call
	Answers    string
}

// Last returns the text of the latest message.
func (r Request) Last() string { return r.Messages[len(r.Messages)-1].Text }

// Call is a call of a tool. The server makes up its ID.
type Call struct{ ID, Tool, Args string }

// Reply is what the model is to say. With a Status, Text is the whole body.
type Reply struct {
	Text     string
	Thinking string // Anthropic's alone
	Found    string // the address that the service's own search found
	Calls    []Call
	CutShort bool
	Refused  bool

	Status     int
	RetryAfter string
}

// Use is a reply that calls one tool, with names and values by turns.
func Use(tool string, pairs ...any) Reply {
	args := object{}
	for pair := range slices.Chunk(pairs, 2) {
		args[fmt.Sprint(pair[0])] = pair[1]
	}
	return Reply{Calls: []Call{{Tool: tool, Args: encode(args)}}}
}

// Finish is the reply that ends a job well.
func Finish(result string) Reply { return Use("finish", "result", result, "succeeded", true) }

// Every reply counts the prompt as a token for four bytes, of which Cached were
// read from the cache, and itself as Output tokens.
const (
	Cached = 7
	Output = 10
)

type object = map[string]any

func encode(v any) string {
	data, _ := json.Marshal(v) // always plain values
	return string(data)
}

// Server is the model.
type Server struct {
	// Embed, if set, serves OpenAI's embeddings.
	Embed func(text string) []float64

	t      testing.TB
	base   string
	script func(Request) Reply
}

// Start serves script, which may be called concurrently, until the test ends.
func Start(t testing.TB, script func(Request) Reply) *Server {
	s := &Server{t: t, script: script}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", s.handler(readOpenAI, writeOpenAI))
	routes.HandleFunc("POST /v1/messages", s.handler(readAnthropic, writeAnthropic))
	routes.HandleFunc("POST /v1/responses", s.handler(readSearch, writeSearch))
	routes.HandleFunc("POST /v1/embeddings", s.embeddings)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	s.base = server.URL
	return s
}

// URL returns the address for a profile with this provider.
func (s *Server) URL(provider string) string {
	if provider == "openai" {
		return s.base + "/v1"
	}
	return s.base
}

func (s *Server) handler(read func(http.Header, []byte) (Request, error), write func(http.ResponseWriter, Reply, int)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil {
			return // the client was killed
		}
		request, err := read(r.Header, body)
		if request.Body = string(body); err == nil {
			err = request.validate()
		}
		if err != nil {
			s.t.Errorf("the model got a request that its service would refuse: %v\n%s", err, body)
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		reply := s.script(request)
		w.Header().Set("Content-Type", "application/json")
		if reply.Status != 0 {
			w.Header().Set("Retry-After", reply.RetryAfter)
			w.WriteHeader(reply.Status)
			_, _ = io.WriteString(w, reply.Text)
			return
		}
		reply.Calls = slices.Clone(reply.Calls)
		for i := range reply.Calls {
			reply.Calls[i].ID = fmt.Sprintf("call_%d_%d", len(request.Messages), i)
		}
		write(w, reply, len(body)/4)
	}
}

var toolName = regexp.MustCompile(`^[a-zA-Z0-9_-]{1,64}$`)

func (r Request) validate() error {
	for i, name := range r.Tools {
		if !toolName.MatchString(name) || slices.Contains(r.Tools[:i], name) {
			return fmt.Errorf("the tool name %q is malformed or used twice", name)
		}
	}
	var open []Call
	for i, m := range r.Messages {
		switch {
		case m.Role == "tool" && len(open) > 0 && open[0].ID == m.Answers:
			open = open[1:]
		case m.Role == "tool" || len(open) > 0:
			return fmt.Errorf("message %d: calls and results do not pair up", i)
		default:
			open = m.Calls
		}
		if slices.ContainsFunc(m.Calls, func(c Call) bool { return !json.Valid([]byte(c.Args)) || !toolName.MatchString(c.Tool) }) {
			return fmt.Errorf("message %d has a malformed call", i)
		}
	}
	if len(open) > 0 || len(r.Messages) == 0 || r.Messages[0].Role != "user" || r.Messages[len(r.Messages)-1].Role == "assistant" {
		return fmt.Errorf("the %d messages do not begin and end with the user's turn", len(r.Messages))
	}
	return nil
}
