package orchestrator

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

const (
	// silence is how long a request goes without a pulse before it is sent again.
	silence = 3 * api.Pulse
	// slowLink is the rate, in bytes a second, that a long request allows for.
	slowLink = 128 << 10
	// deafness is how long a server may pass on nothing before another is tried.
	deafness   = 2 * time.Second
	retryPause = 20 * time.Millisecond
	// patience is how long a call goes on resending.
	patience = 2 * time.Minute
)

// link is request and reply over NATS, with resends and replies of any length.
type link struct {
	conn  *nats.Conn
	inbox string

	mu      sync.Mutex
	sent    uint64
	pending map[string]*exchange // by the last token of the reply's subject
	heard   time.Time            // the last reply, or change of server
}

type exchange struct {
	body    []byte
	done    chan error
	timeout *time.Timer // for the next part
	wait    time.Duration
}

var (
	errResend  = errors.New("no reply will come")
	errUnheard = errors.New("no server is listening")
)

func newLink() *link { return &link{pending: map[string]*exchange{}} }

func (l *link) options() []nats.Option {
	return []nats.Option{
		nats.MaxReconnects(-1), nats.ReconnectWait(retryPause), nats.ReconnectJitter(retryPause, retryPause),
		nats.ReconnectHandler(func(*nats.Conn) { l.reconnected() }),
		nats.ClosedHandler(func(*nats.Conn) { l.fail(nats.ErrConnectionClosed) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrSlowConsumer) {
				l.fail(errResend) // part of some reply was dropped
			}
		}),
	}
}

// connect tries a few times if the server may be one that was just exiting.
func (l *link) connect(address string, restarts bool, options []nats.Option) (err error) {
	l.conn, err = nats.Connect(address, options...)
	for tries := 1; err != nil && restarts && tries < 5; tries++ {
		time.Sleep(retryPause)
		l.conn, err = nats.Connect(address, options...)
	}
	if err != nil {
		return err
	}
	l.inbox = l.conn.NewInbox() + "."
	if _, err = l.conn.Subscribe(l.inbox+"*", l.receive); err != nil {
		l.conn.Close()
	}
	return err
}

func (l *link) request(ctx context.Context, msg *nats.Msg, resend bool) ([]byte, error) {
	wait := silence + time.Duration(len(msg.Data))*time.Second/slowLink
	for start := time.Now(); time.Since(start) < patience; {
		reply, err := l.attempt(ctx, msg, wait)
		switch {
		case errors.Is(err, nats.ErrMaxPayload):
			return nil, problem.New(problem.TooLarge, "the request has %d KiB; the limit is %d KiB", len(msg.Data)>>10, l.conn.MaxPayload()>>10).
				WithHint("pass large content as an input file")
		case errors.Is(err, nats.ErrConnectionClosed) && errors.Is(l.conn.LastError(), nats.ErrAuthorization):
			return nil, problem.New(problem.Forbidden, "the server no longer accepts these credentials").WithHint("ask an admin for a new token")
		case errors.Is(err, errResend) && !resend:
			return nil, problem.New(problem.Unavailable, "the leader did not answer, and may or may not have done this").WithHint("send it again")
		case !errors.Is(err, errResend) && !errors.Is(err, errUnheard) && !errors.Is(err, nats.ErrReconnectBufExceeded):
			return reply, err
		case errors.Is(err, errResend):
			wait += wait / 8 // in case the server is only slow
		}
		l.doubt(start)
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(retryPause):
		}
	}
	return nil, problem.New(problem.Unavailable, "the server has not answered for %s", api.Duration(patience)).WithHint("check that it is running")
}

func (l *link) reconnected() {
	l.mu.Lock()
	l.heard = time.Now()
	l.mu.Unlock()
	l.fail(errResend)
}

// doubt notes a request that is unanswered since start. A NATS server that hangs, or is
// cut off from its cluster, closes no connection, so after a while it moves on to another.
func (l *link) doubt(start time.Time) {
	l.mu.Lock()
	move := min(time.Since(start), time.Since(l.heard)) > deafness
	if move {
		l.heard = time.Now()
	}
	l.mu.Unlock()
	if move && l.conn.IsConnected() && l.conn.ConnectedClusterName() != "" {
		_ = l.conn.ForceReconnect() // it fails only if the connection is closed
	}
}

func (l *link) attempt(ctx context.Context, msg *nats.Msg, wait time.Duration) ([]byte, error) {
	x := &exchange{done: make(chan error, 1), timeout: time.NewTimer(wait), wait: wait}
	defer x.timeout.Stop()
	l.mu.Lock()
	l.sent++
	token := strconv.FormatUint(l.sent, 36)
	l.pending[token] = x
	l.mu.Unlock()

	msg.Reply = l.inbox + token
	err := l.conn.PublishMsg(msg)
	if err == nil {
		select {
		case err := <-x.done:
			return x.body, err
		case <-x.timeout.C:
			err = errResend
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.pending, token)
	return nil, err
}

func (l *link) receive(msg *nats.Msg) {
	token := strings.TrimPrefix(msg.Subject, l.inbox)
	l.mu.Lock()
	defer l.mu.Unlock()
	unheard := len(msg.Data) == 0 && msg.Header.Get(api.MoreHeader) == "" // NATS's own word that nobody is listening
	if !unheard {
		l.heard = time.Now()
	}
	x := l.pending[token]
	if x == nil {
		return
	}
	if len(x.body) == 0 {
		x.body = msg.Data // nearly every reply is one message, which needs no copy
	} else {
		x.body = append(x.body, msg.Data...)
	}
	if msg.Header.Get(api.MoreHeader) != "" {
		x.timeout.Reset(x.wait + time.Duration(len(msg.Data))*time.Second/slowLink)
		return
	}
	delete(l.pending, token)
	var err error
	if refusal := new(api.Error); msg.Header.Get(api.ErrorHeader) != "" {
		if err = json.Unmarshal(x.body, refusal); err == nil {
			err = refusal
		}
	} else if unheard {
		err = errUnheard
	}
	x.done <- err
}

// fail ends every exchange that is under way.
func (l *link) fail(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for token, x := range l.pending {
		x.done <- err
		delete(l.pending, token)
	}
}
