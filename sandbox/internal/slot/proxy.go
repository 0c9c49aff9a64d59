package slot

import (
	"context"
	"net"
	"time"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

// proxyAddress is where a confined program finds the proxy.
const proxyAddress = "127.0.0.1:3128"

// useProxy points the usual HTTP clients at address. The request's own
// variables stay last, so they win.
func (r *run) useProxy(address string) {
	url := "http://" + address
	r.Env = append([]string{
		"HTTP_PROXY=" + url, "HTTPS_PROXY=" + url, "http_proxy=" + url, "https_proxy=" + url,
		"NODE_USE_ENV_PROXY=1",
	}, r.Env...)
}

// listenForProxy hands the worker each connection made to address. The
// listener ends with the run, so no connection waits there for the next one.
func (r *run) listenForProxy(address string) error {
	if !r.Proxy {
		return nil
	}
	listener, err := listen(address)
	if err != nil {
		return err
	}
	r.serveProxy(listener)
	r.afterReport = append(r.afterReport, func() { _ = listener.Close() })
	return nil
}

func (r *run) serveProxy(listener *net.TCPListener) {
	r.useProxy(listener.Addr().String())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			conn, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			_ = r.handOver(conn) // on failure the program sees its connection close
		}
	}()
	r.beforeReport = append(r.beforeReport, func() {
		_ = listener.SetDeadline(time.Unix(0, 1))
		<-stopped
	})
}

// listen opens a plain TCP listener. Go's default is Multipath TCP, which
// takes more to set up.
func listen(address string) (*net.TCPListener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false)
	listener, err := config.Listen(context.Background(), "tcp4", address)
	tcp, _ := listener.(*net.TCPListener)
	return tcp, err
}

// handOver moves conn to the worker.
func (r *run) handOver(conn *net.TCPConn) error {
	defer conn.Close()
	return withFD(conn, func(fd int) error { return r.worker.Send(wire.Report{}, fd) })
}

func withFD(conn *net.TCPConn, use func(fd int) error) error {
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	if failed := raw.Control(func(fd uintptr) { err = use(int(fd)) }); failed != nil {
		return failed
	}
	return err
}
