package mcporter

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kraal/kraal/internal/problem"
)

// exitGrace is how long a server has to end by itself once its session is closed.
const exitGrace = 250 * time.Millisecond

// Endpoint is a declared server, with the means to reach it.
type Endpoint struct {
	Server
	Skill   string            // the name of the skill that declares it
	Root    string            // its package, as a sandbox sees it
	Granted map[string]string // the skill's secrets

	// HTTP carries an HTTP server's requests.
	HTTP http.RoundTripper
	// Run runs a stdio server in a sandbox, until it ends or ctx does, and
	// returns why it ended.
	Run func(ctx context.Context, p Process) error
}

// Process is a stdio server to be run.
type Process struct {
	Args, Env []string
	Dir       string
	Stdin     io.Reader
	Stdout    io.Writer
}

// link is the connection to one endpoint.
type link struct {
	Endpoint

	mu      sync.Mutex
	session *mcp.ClientSession
	life    context.Context // ends with the connection, and says why
	stop    context.CancelCauseFunc
	running sync.WaitGroup
}

// connect returns the session, and starts one if there is none or it has ended.
func (l *link) connect(ctx context.Context) (*mcp.ClientSession, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.session != nil && l.life.Err() == nil {
		return l.session, nil
	}
	l.close()

	// The session outlives this request, but not if the request ends first.
	life, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	l.life, l.stop = life, stop
	defer context.AfterFunc(ctx, func() { stop(nil) })()

	transport, err := l.transport(life, stop)
	if err != nil {
		return nil, err
	}
	client := mcp.NewClient(&mcp.Implementation{Name: "kraal", Version: "1"}, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	if l.session, err = client.Connect(life, transport, nil); err != nil {
		err = l.blame(err)
		l.close()
	}
	return l.session, err
}

func (l *link) close() {
	if l.stop == nil {
		return
	}
	stop := l.stop
	kill := time.AfterFunc(exitGrace, func() { stop(nil) })
	defer kill.Stop()
	if l.session != nil {
		_ = l.session.Close() // a server that has gone needs no goodbye
		l.session = nil
	}
	l.running.Wait()
	stop(nil)
}

// explain names the server in err, and prefers the reason that its process ended.
func (l *link) explain(err error) error {
	if err == nil {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.blame(err)
}

func (l *link) blame(err error) error {
	if cause := context.Cause(l.life); cause != nil {
		err = cause
	}
	return fmt.Errorf("MCP server %s: %w", l.Name, err)
}

func (l *link) transport(life context.Context, stop context.CancelCauseFunc) (mcp.Transport, error) {
	var missing string
	fill := func(text string) string {
		return expand(text, func(name, fallback string, optional bool) string {
			value, ok := l.Granted[name]
			switch {
			case isRootVariable(name):
				return l.Root
			case !ok && !optional:
				missing = name
			case !ok:
				return fallback
			}
			return value
		})
	}
	var start func() (mcp.Transport, error)
	if l.URL != "" {
		headers := http.Header{}
		for name, value := range l.Headers {
			headers.Set(name, fill(value))
		}
		if l.Bearer != "" {
			headers.Set("Authorization", "Bearer "+strings.TrimSpace(fill("${"+l.Bearer+"}")))
		}
		address := fill(l.URL)
		start = func() (mcp.Transport, error) { return l.overHTTP(life, address, headers) }
	} else {
		p := l.process(fill)
		start = func() (mcp.Transport, error) { return l.overStdio(life, stop, p), nil }
	}
	if missing != "" {
		return nil, problem.New(problem.Forbidden, "the MCP server %s needs the secret %s, which is not granted", l.Name, missing).
			WithHint("an operator can run: kraal skill grant %s --secret %s", l.Skill, missing)
	}
	return start()
}

func (l *link) process(fill func(string) string) Process {
	words := append([]string{l.Command}, l.Args...)
	if l.Args == nil && strings.ContainsAny(l.Command, " \t") { // agents/openai.yaml has a whole command line
		return l.withCommand(fill, "sh", "-c", l.Command)
	}
	for i := range words {
		words[i] = fill(words[i])
	}
	if strings.HasPrefix(words[0], "./") {
		words[0] = path.Join(l.Root, words[0])
	}
	return l.withCommand(fill, words...)
}

func (l *link) withCommand(fill func(string) string, args ...string) Process {
	p := Process{Args: args, Dir: fill(l.Cwd)}
	if !path.IsAbs(p.Dir) {
		p.Dir = path.Join(l.Root, p.Dir)
	}
	for name, value := range l.Env {
		p.Env = append(p.Env, name+"="+fill(value))
	}
	return p
}

func (l *link) overStdio(life context.Context, stop context.CancelCauseFunc, p Process) mcp.Transport {
	stdin, requests := io.Pipe()
	replies, stdout := io.Pipe()
	p.Stdin, p.Stdout = stdin, stdout
	hangUp := func() { _, _ = stdin.Close(), stdout.Close() }
	context.AfterFunc(life, hangUp)
	l.running.Go(func() { stop(l.Run(life, p)) })
	return &mcp.IOTransport{Reader: replies, Writer: requests}
}

func (l *link) overHTTP(life context.Context, address string, headers http.Header) (mcp.Transport, error) {
	origin, err := url.Parse(address)
	if err != nil || origin.Host == "" {
		return nil, problem.New(problem.Invalid, "the MCP server %s has the malformed url %q", l.Name, l.URL)
	}
	client := &http.Client{Transport: credentials{life: life, origin: origin, headers: headers, next: l.HTTP}}
	if l.Type == "sse" || l.Transport == "sse" {
		return &mcp.SSEClientTransport{Endpoint: address, HTTPClient: client}, nil
	}
	return &mcp.StreamableClientTransport{Endpoint: address, HTTPClient: client, DisableStandaloneSSE: true}, nil
}

// credentials adds headers to the requests for one origin, and to none that a
// redirect sends elsewhere. Its requests end when life does.
type credentials struct {
	life    context.Context
	origin  *url.URL
	headers http.Header
	next    http.RoundTripper
}

func (c credentials) RoundTrip(r *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(r.Context())
	context.AfterFunc(c.life, cancel)
	r = r.Clone(ctx)
	if r.URL.Scheme == c.origin.Scheme && r.URL.Host == c.origin.Host {
		maps.Copy(r.Header, c.headers)
	}
	return c.next.RoundTrip(r)
}
