package egress

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"syscall"
	"testing"
	"time"
)

func listen(t *testing.T) net.Listener {
	t.Helper()
	l, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	return l
}

// connect returns both ends of a connection that p serves, and a channel that is
// closed when it stops.
func connect(t *testing.T, p *Proxy) (client *net.TCPConn, served net.Conn, done chan struct{}) {
	t.Helper()
	l := listen(t)
	client, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(netip.MustParseAddrPort(l.Addr().String())))
	if err == nil {
		served, err = l.Accept()
	}
	if err != nil {
		t.Fatal(err)
	}
	done = make(chan struct{})
	go func() { p.Serve(served); close(done) }()
	t.Cleanup(func() { _ = client.Close(); _ = served.Close(); <-done })
	return client, served, done
}

func TestEveryRequestOnAConnectionIsChecked(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("reached a server with no grant") }))
	defer other.Close()
	granted := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/away" {
			http.Redirect(w, r, other.URL, http.StatusFound)
			return
		}
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintf(w, "%s %s %q", r.Host, body, r.Header.Get("X-Forwarded-For")+r.Header.Get("Proxy-Authorization"))
	}))
	defer granted.Close()
	address := granted.Listener.Addr().String()
	name := strings.Replace(address, "127.0.0.1", "a.test", 1)

	p := &Proxy{Gate: gate(t, "a.test", address).resolvingTo("127.0.0.1")}
	client := http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy", User: url.User("me")}),
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			conn, _, _ := connect(t, p)
			return conn, nil
		},
	}}
	post := func(path string) (string, error) {
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, "http://"+name+path, strings.NewReader("body"))
		response, err := client.Do(r)
		if err != nil {
			return "", err
		}
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		return string(text), err
	}
	if got, err := post("/"); got != name+` body ""` {
		t.Errorf("got %q, %v", got, err)
	}
	if got, err := post("/away"); err == nil {
		t.Errorf("a refused request yields the page %q", got)
	}
	allowed, denied := p.Gate.Record.Hosts()
	if fmt.Sprint(allowed) != "["+name+"]" || len(denied) != 1 || denied[0].Host != other.Listener.Addr().String() {
		t.Errorf("recorded %v and %v", allowed, denied)
	}
}

func TestTunnel(t *testing.T) {
	remote := listen(t)
	go func() {
		if conn, err := remote.Accept(); err == nil {
			defer conn.Close()
			all, _ := io.ReadAll(conn)
			fmt.Fprintf(conn, "got %s", all)
		}
	}()
	for _, c := range []struct{ grant, want string }{
		{"a.test", "403 Forbidden"},
		{remote.Addr().String(), "200 Connection established\r\n\r\ngot early"},
	} {
		client, _, _ := connect(t, &Proxy{Gate: gate(t, c.grant)})
		fmt.Fprintf(client, "CONNECT %s HTTP/1.0\r\n\r\nearly", remote.Addr())
		reply := bufio.NewReader(client)
		_, _ = reply.Peek(1)
		_ = client.CloseWrite()
		if got, _ := io.ReadAll(reply); !strings.Contains(string(got), c.want) {
			t.Errorf("got %q, want %q", got, c.want)
		}
	}
}

// The end of a run waits for Serve, so no remote host may keep it waiting.
func TestServeEndsWithItsConnection(t *testing.T) {
	for _, request := range []string{"CONNECT %s HTTP/1.0\r\n\r\n", "POST http://%s/ HTTP/1.0\r\nContent-Length: 999999999\r\n\r\n"} {
		deaf := listen(t)
		client, served, done := connect(t, &Proxy{Gate: gate(t, deaf.Addr().String())})
		fmt.Fprintf(client, request, deaf.Addr())
		remote, err := deaf.Accept()
		if err != nil {
			t.Fatal(err)
		}
		for block := make([]byte, 1<<20); err == nil; { // until every buffer on the way is full
			_ = client.SetWriteDeadline(time.Now().Add(50 * time.Millisecond))
			_, err = client.Write(block)
		}
		_ = served.Close()
		<-done
		if _, err := io.Copy(io.Discard, remote); err != nil && !errors.Is(err, syscall.ECONNRESET) {
			t.Errorf("the remote end was not closed: %v", err)
		}
		_ = remote.Close()
	}
}

func TestNextAddressIsTriedWhenOneRefuses(t *testing.T) {
	open, closed := listen(t), listen(t)
	addrs := []netip.AddrPort{netip.MustParseAddrPort(closed.Addr().String()), netip.MustParseAddrPort(open.Addr().String())}
	_ = closed.Close()
	conn, err := dialFirst(t.Context(), addrs)
	if err != nil {
		t.Fatal(err)
	}
	_ = conn.Close()
	if _, err := dialFirst(t.Context(), addrs[:1]); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("got %v", err)
	}
}
