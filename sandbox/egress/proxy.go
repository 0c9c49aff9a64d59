package egress

import (
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"sync"
	"time"

	"github.com/kraal/kraal/internal/problem"
)

// WorkerHost is the name at which a sandbox reaches [Proxy.Worker]. DNS reserves
// .invalid, so no real host has it.
const WorkerHost = "kraal.invalid"

const (
	maxHeaderBytes = 64 << 10
	closedCheck    = 100 * time.Millisecond
)

// Proxy serves one run's connections: CONNECT tunnels and plain HTTP. It never
// looks inside a tunnel.
type Proxy struct {
	Gate Gate
	// Worker, if not nil, answers the requests for [WorkerHost].
	Worker http.Handler
}

// Serve answers the requests on conn, and closes it. It returns when the client
// has finished, or soon after conn is closed by another.
func (p *Proxy) Serve(conn net.Conn) {
	defer conn.Close()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	transport := p.Gate.Transport()
	defer transport.CloseIdleConnections()

	silent := log.New(io.Discard, "", 0)
	forward := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport:     transport,
		FlushInterval: -1,
		ErrorLog:      silent,
		// An error page would pass for the site's own, and curl would save it and
		// succeed. A dropped connection fails in every client.
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { _ = conn.Close() },
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case r.Method == http.MethodConnect:
				p.tunnel(w, r)
			case r.URL.Host == WorkerHost && p.Worker != nil:
				p.Worker.ServeHTTP(w, r)
			case r.URL.IsAbs():
				forward.ServeHTTP(w, r)
			default:
				http.Error(w, "this is Kraal's proxy, not a web server", http.StatusBadRequest)
			}
		}),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          silent,
	}
	_ = server.Serve(&oneConn{Conn: conn, closed: make(chan struct{})}) // it always ends with net.ErrClosed
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	remote, err := p.Gate.dial(r.Context(), r.URL.Host)
	if err != nil {
		status := http.StatusBadGateway
		if problem.Is(err, problem.Forbidden) {
			status = http.StatusForbidden
		}
		// What the client sent ahead for the tunnel must not be read as a request.
		w.Header().Set("Connection", "close")
		http.Error(w, err.Error(), status)
		return
	}
	defer remote.Close()
	defer context.AfterFunc(r.Context(), func() { _ = remote.Close() })()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}

	go func() {
		// Past what the server has buffered, read the connection itself: the
		// server's reader would take a client that has finished sending for gone.
		_, err := io.Copy(remote, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client))
		if tcp, ok := remote.(*net.TCPConn); ok && err == nil {
			_ = tcp.CloseWrite()
		} else {
			_ = remote.Close()
		}
	}()
	_, _ = io.Copy(client, remote) // either end may hang up
}

// oneConn is a connection, and a listener that yields it once and then waits
// for it to close.
type oneConn struct {
	net.Conn
	accepted bool
	closed   chan struct{}
	once     sync.Once
}

func (c *oneConn) Accept() (net.Conn, error) {
	if !c.accepted {
		c.accepted = true
		return c, nil
	}
	// While a remote host keeps us waiting, nobody reads the connection, so
	// only asking shows that the end of the run has closed it.
	tick := time.NewTicker(closedCheck)
	defer tick.Stop()
	for c.SetWriteDeadline(time.Time{}) == nil {
		select {
		case <-c.closed:
			return nil, net.ErrClosed
		case <-tick.C:
		}
	}
	return nil, net.ErrClosed
}

func (c *oneConn) Addr() net.Addr { return c.LocalAddr() }

func (c *oneConn) Close() error {
	c.once.Do(func() { close(c.closed) })
	return c.Conn.Close()
}
