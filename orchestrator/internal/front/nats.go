// Package front adapts the service's operations to the protocols that callers
// speak. It holds no rules of its own.
package front

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/goccy/go-json"
	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/leader"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// NATS serves operations as JSON requests and replies.
type NATS struct {
	conn    *nats.Conn
	service *service.Service
	ctx     context.Context
	cancel  context.CancelFunc
	stopped chan struct{}
	sub     *nats.Subscription
	relayed *nats.Subscription
	calls   sync.WaitGroup
	next    chan *nats.Msg // to a spare goroutine
	waiting atomic.Int32   // how many there are
}

// ServeNATS answers commands on conn until Close. Of a cluster's nodes, only the leader may.
func ServeNATS(conn *nats.Conn, s *service.Service) (f *NATS, err error) {
	f = &NATS{conn: conn, service: s, stopped: make(chan struct{}), next: make(chan *nats.Msg)}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	if f.relayed, err = conn.Subscribe(api.StoreSubjects, f.relay); err == nil {
		f.sub, err = conn.Subscribe(api.Subjects, f.dispatch)
	}
	if err != nil {
		f.cancel()
		return nil, err
	}
	f.sub.SetClosedHandler(func(string) { close(f.stopped) })
	return f, nil
}

// Close abandons the calls under way. Their senders resend to the next server.
func (f *NATS) Close() error {
	f.cancel()
	if err := errors.Join(f.sub.Unsubscribe(), f.relayed.Unsubscribe()); err != nil {
		return err
	}
	<-f.stopped
	f.calls.Wait()
	return nil
}

// spares is how many goroutines stay for later calls. A new one would spend much of
// a short call on growing its stack.
const spares = 8

// dispatch answers a call on a goroutine that has no other.
func (f *NATS) dispatch(msg *nats.Msg) {
	select {
	case f.next <- msg:
	default:
		f.calls.Go(func() {
			for ; msg != nil; msg = f.await() {
				f.answer(msg)
			}
		})
	}
}

// await returns another call, or nil if this goroutine is not needed.
func (f *NATS) await() *nats.Msg {
	defer f.waiting.Add(-1)
	if f.waiting.Add(1) > spares {
		return nil
	}
	select {
	case msg := <-f.next:
		return msg
	case <-f.ctx.Done():
		return nil
	}
}

func (f *NATS) answer(msg *nats.Msg) {
	caller, op, err := api.ParseSubject(msg.Subject)
	if err != nil || !caller.Owns(msg.Reply) {
		return
	}
	call := newCall(caller, msg.Header.Get)
	call.ForLeader = true
	stop := f.reassure(msg)
	response, err := f.service.Call(f.ctx, call, op, msg.Data)
	// A call that Close cut short may hold that in any part of its reply.
	if stop(); f.ctx.Err() != nil && op != api.StopServer.Name || errors.Is(err, leader.ErrStandby) {
		return
	}
	var body []byte
	if piece, ok := response.(api.Piece); ok && msg.Header.Get(api.RawHeader) != "" {
		body = piece.Data
	} else if err == nil {
		body, err = json.Marshal(response)
	}
	var header nats.Header
	if refusal := problem.From(err); refusal != nil {
		body, _ = json.Marshal(refusal) // three strings cannot fail
		header = nats.Header{api.ErrorHeader: {string(refusal.Code)}}
	}
	// A reply that is lost is asked for again, so errors need no handling.
	for part := int(f.conn.MaxPayload()) - 1024; len(body) > part; body = body[part:] {
		_ = f.conn.PublishMsg(&nats.Msg{Subject: msg.Reply, Data: body[:part], Header: nats.Header{api.MoreHeader: {"1"}}})
		_ = f.conn.Flush() // paces a long reply
	}
	_ = f.conn.PublishMsg(&nats.Msg{Subject: msg.Reply, Data: body, Header: header})
}
