package sandbox

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
)

func testProxy(t *testing.T, b *bench) {
	t.Run("each connection reaches the worker", func(t *testing.T) {
		c := b.shell(t, "probe proxy one; probe proxy two")
		c.Proxy = func(conn net.Conn) {
			line, _ := bufio.NewReader(conn).ReadString('\n')
			_, _ = fmt.Fprint(conn, "got ", line)
		}
		b.expect(t, c, "got one\ngot two")
	})

	t.Run("there is none unless asked for", func(t *testing.T) {
		b.expect(t, b.shell(t, `env | grep -i _proxy || echo none`), "none")
	})

	t.Run("connections end with the run", func(t *testing.T) {
		c := b.shell(t, "probe proxy hello & read connected")
		stdin, tell := io.Pipe()
		ended := false
		c.Stdin, c.Proxy = stdin, func(conn net.Conn) {
			_, _ = io.WriteString(tell, "\n")
			for err := error(nil); err == nil; {
				_, err = conn.Write(make([]byte, 1))
				_, _ = io.Copy(io.Discard, conn)
			}
			ended = true
		}
		b.run(t, c)
		must(t, tell.Close())
		if !ended {
			t.Error("Run returned before Proxy did")
		}
	})

	// The proxy answers by itself, so the host's name is never looked up.
	for program, script := range map[string]string{
		"curl":    `curl -sS http://example.invalid/page`,
		"python3": `python3 -c 'import urllib.request as r; print(r.urlopen("http://example.invalid/page").read().decode())'`,
	} {
		t.Run(program, func(t *testing.T) {
			b.need(t, program)
			c := b.shell(t, script)
			c.Proxy = func(conn net.Conn) {
				if request, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
					_, _ = fmt.Fprint(conn, "HTTP/1.0 200 OK\r\n\r\n", request.URL)
				}
			}
			b.expect(t, c, "http://example.invalid/page")
		})
	}
}
