package cli

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/console"
)

func (a *app) consoleCommand() *cobra.Command {
	var (
		here bool
		port string
	)
	cmd := a.command("console", "Print a link that signs one browser in to the web console",
		"kraal console\nkraal console --server tls://kraal.example.com:4222 --creds auditor.token",
		func(ctx context.Context, _ []string) error {
			client, err := a.connectForWork(ctx)
			if err != nil {
				return err
			}
			link, err := orchestrator.Call(ctx, client, api.MakeLink, api.None{})
			if err != nil {
				return err
			}
			if link.URL = reachable(link.URL, client); link.URL == "" || here || port != "" {
				return a.serveConsole(untilSignal(ctx), client, port)
			}
			return a.printLink(link, client, "")
		})
	cmd.Flags().BoolVar(&here, "here", false, "serve the console from this command, even if the server has its own")
	cmd.Flags().StringVar(&port, "port", "", "the same, on this `port` of loopback (default a free one)")
	a.sandboxFlag(cmd)
	return cmd
}

func (a *app) printLink(link api.SignIn, client *orchestrator.Client, more string) error {
	return a.print(link, func() {
		a.say("%s", link.URL)
		caller := client.Caller()
		a.note("open this link within %.0f minutes to sign in as %s (%s); it works once%s", time.Until(link.Expires).Minutes(), caller.Name, caller.Role, more)
	})
}

// reachable returns a server's link as it is to be opened on this machine, or ""
// if the console is on another machine's loopback.
func reachable(link string, client *orchestrator.Client) string {
	u, err := url.Parse(link)
	if err != nil || link == "" {
		return ""
	}
	peer, _, _ := net.SplitHostPort(client.Conn().ConnectedAddr())
	switch listens := net.ParseIP(u.Hostname()); {
	case listens.IsLoopback() && !net.ParseIP(peer).IsLoopback():
		return ""
	case listens.IsUnspecified():
		if server, err := url.Parse(client.Conn().ConnectedUrl()); err == nil && u.Scheme == "https" && net.ParseIP(server.Hostname()) == nil {
			peer = server.Hostname() // which the certificate names
		}
		u.Host = net.JoinHostPort(peer, u.Port())
	}
	return u.String()
}

// serveConsole serves the console through a client, until ctx ends.
func (a *app) serveConsole(ctx context.Context, client *orchestrator.Client, port string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", cmp.Or(port, "0")))
	if err != nil {
		return problem.New(problem.Unavailable, "cannot serve the console: %v", err).WithHint("give --port a free one, or leave it out")
	}
	defer listener.Close()
	door, routes := &console.Local{Client: client}, http.NewServeMux()
	console.Mount(routes, door, a.logger())
	if err := a.printLink(door.Link("http://"+listener.Addr().String()), client, "\nthis command serves the console until Ctrl-C; jobs go on without it"); err != nil {
		return err
	}
	server := &http.Server{Handler: routes, ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { _ = server.Close() }) // Serve tells how it ended
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
