package node

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/internal/console"
	"github.com/kraal/kraal/orchestrator/internal/front"
)

// httpParts are set by startHTTP.
type httpParts struct {
	httpURL  string
	httpOpen atomic.Int64 // connections
	httpEver atomic.Uint64
	console  atomic.Pointer[console.Hosted] // operations may ask for it before it is there
}

// HTTP returns the URL of the node's HTTP front, or "" if it has none.
func (n *Node) HTTP() string { return n.httpURL }

func (n *Node) startHTTP(ctx context.Context) error {
	address := n.config.Settings.HTTP
	if address == "" {
		return nil
	}
	var listener net.Listener
	host, port, err := net.SplitHostPort(address)
	if err == nil {
		listener, err = new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port))
	}
	if err != nil {
		return problem.New(problem.Unavailable, "cannot serve HTTP: %v", err).WithHint("give a free HOST:PORT, as in 127.0.0.1:8080")
	}
	if n.httpURL = "http://" + listener.Addr().String(); n.tls != nil {
		n.httpURL, listener = "https://"+listener.Addr().String(), tls.NewListener(listener, n.tls)
	}
	spool := filepath.Join(n.dir.Work(), "uploads")
	_ = os.RemoveAll(spool) // what a killed server left there only takes space
	routes := front.NewHTTP(front.HTTPConfig{Service: n.service, Spool: spool, Version: Version(), Logger: n.config.Logger})
	if err := n.mountConsole(routes.ServeMux, host); err != nil {
		return errors.Join(err, listener.Close())
	}
	server := &http.Server{
		Handler:           routes,
		BaseContext:       func(net.Listener) context.Context { return n.stopping },
		ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(n.config.Logger.Handler(), slog.LevelWarn),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				n.httpOpen.Add(1)
				n.httpEver.Add(1)
			case http.StateClosed, http.StateHijacked:
				n.httpOpen.Add(-1)
			}
		},
	}
	go func() {
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			n.stop(err)
		}
	}()
	n.onClose(func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_ = server.Shutdown(ctx) // for replies that are on their way
		return server.Close()
	})
	return nil
}
