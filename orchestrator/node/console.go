package node

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/console"
)

// mountConsole adds the console to an HTTP front that listens on host.
func (n *Node) mountConsole(routes *http.ServeMux, host string) error {
	door := &console.Hosted{
		Service: n.service, Passes: console.NewPasses(n.js), Connect: func() (*orchestrator.Client, error) { return n.connect(api.Admin) },
		URL: cmp.Or(n.config.Settings.ConsoleURL, n.httpURL), Names: []string{strings.ToLower(host)},
	}
	if u, err := url.Parse(door.URL); err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || len(u.Path) > 1 {
		return problem.New(problem.Invalid, "console_url cannot be %.200q", door.URL).WithHint("give a scheme and a host alone, as in https://kraal.example.com")
	}
	if n.tls != nil {
		door.Certificate = n.tls.Certificates[0].Leaf
	}
	console.Mount(routes, door, n.config.Logger)
	n.console.Store(door)
	return nil
}

// Link implements service.Node.
func (h *host) Link(ctx context.Context, caller api.Caller) (api.SignIn, error) {
	if door := h.node.console.Load(); door != nil {
		return door.Link(ctx, caller)
	}
	return api.SignIn{}, nil
}
