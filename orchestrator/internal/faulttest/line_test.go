package faulttest

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
)

// line is one party's link to the network.
type line struct {
	flowing sync.RWMutex // locked while the line is cut
	// drops, while it is set, picks the messages that do not reach the party.
	drops   atomic.Pointer[func(subject, body []byte) bool]
	dropped atomic.Int64
	conns   sync.Map // of net.Conn
}

// cut holds all bytes back and closes nothing, like a pulled cable.
func (l *line) cut() { l.flowing.Lock() }

// heal lets the bytes that were held back go on.
func (l *line) heal() { l.flowing.Unlock() }

// pass returns once the line is not cut.
func (l *line) pass() {
	l.flowing.RLock()
	defer l.flowing.RUnlock()
}

// reset closes the line's connections, and loses what was under way.
func (l *line) reset() {
	for conn := range l.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

// gated is a connection that takes no bytes while any of its lines is cut.
type gated struct {
	conn  net.Conn
	lines []*line
}

func (g gated) Write(data []byte) (int, error) {
	for _, l := range g.lines {
		l.pass()
	}
	return g.conn.Write(data)
}

// listen returns an address at which serve gets each connection.
func (r *rig) listen(serve func(net.Conn)) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	context.AfterFunc(r.t.Context(), func() { _ = listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				serve(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

// proxy returns an address that leads to target over some lines. What target
// sends goes through back.
func (r *rig) proxy(target string, back func(io.Writer, io.Reader) (int64, error), lines ...*line) string {
	return r.listen(func(near net.Conn) {
		far, err := net.Dial("tcp", target)
		if err != nil {
			return
		}
		defer far.Close()
		for _, l := range lines {
			l.conns.Store(near, nil)
			defer l.conns.Delete(near)
		}
		go func() {
			defer far.Close()
			_, _ = io.Copy(gated{far, lines}, near)
		}()
		_, _ = back(gated{near, lines}, far)
	})
}

// deliver copies what a NATS server says to a client, but for dropped messages.
func (l *line) deliver(client io.Writer, server io.Reader) (n int64, err error) {
	from, to := bufio.NewReaderSize(server, 64<<10), bufio.NewWriterSize(client, 64<<10)
	var body []byte
	for {
		if from.Buffered() == 0 {
			if err := to.Flush(); err != nil {
				return n, err
			}
		}
		head, err := from.ReadBytes('\n')
		if err != nil {
			return n, err
		}
		body = body[:0]
		// MSG and HMSG lines start with the subject, and end with the size of what follows.
		if words := bytes.Fields(head); len(words) > 3 && bytes.HasSuffix(words[0], []byte("MSG")) {
			body = append(body, make([]byte, must(strconv.Atoi(string(words[len(words)-1])))+len("\r\n"))...)
			if _, err := io.ReadFull(from, body); err != nil {
				return n, err
			}
			if drops := l.drops.Load(); drops != nil && (*drops)(words[1], body) {
				l.dropped.Add(1)
				continue
			}
		}
		_, _ = to.Write(head) // Flush has the error
		_, _ = to.Write(body)
		n += int64(len(head) + len(body))
	}
}

// isPublishAck picks JetStream's word that it has stored a message.
func isPublishAck(_, body []byte) bool { return bytes.HasPrefix(body, []byte(`{"stream":`)) }

// isReply picks the answer to any request.
func isReply(subject, _ []byte) bool {
	return bytes.HasPrefix(subject, []byte("kraal.reply.")) || bytes.HasPrefix(subject, []byte("_INBOX."))
}
