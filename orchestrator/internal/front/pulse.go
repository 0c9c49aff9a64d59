package front

import (
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/orchestrator/api"
)

// reassure tells a sender who asks for it, every api.Pulse until stop, that its
// reply is still to come. Silence then means that it has to resend.
func (f *NATS) reassure(msg *nats.Msg) (stop func()) {
	if msg.Header.Get(api.PulseHeader) == "" {
		return func() {}
	}
	var (
		mu    sync.Mutex
		timer *time.Timer
	)
	mu.Lock()
	defer mu.Unlock()
	timer = time.AfterFunc(api.Pulse, func() {
		mu.Lock()
		defer mu.Unlock()
		if timer != nil {
			_ = f.conn.PublishMsg(&nats.Msg{Subject: msg.Reply, Header: nats.Header{api.MoreHeader: {"0"}}}) // or it resends
			timer.Reset(api.Pulse)
		}
	})
	return func() {
		mu.Lock()
		defer mu.Unlock()
		timer.Stop()
		timer = nil
	}
}
