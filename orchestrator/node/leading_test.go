package node

import (
	"testing"
	"time"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/orchestrator/internal/leader"
)

// A node that held its seat instead of crashing would keep every standby from leading.
func TestALeadersPanicGivesUpTheSeat(t *testing.T) {
	n := new(Node)
	n.leader = leader.New(leader.Config{}) // which panics for want of a projection
	n.seat = leader.NewSeat(stream.NewBucket(streamtest.JetStream(t), "SEAT"), func() {})
	if err := n.seat.Take(t.Context()); err != nil {
		t.Fatal(err)
	}
	panicked := make(chan any, 1)
	go func() {
		defer func() { panicked <- recover() }()
		_ = n.lead(t.Context())
	}()
	select {
	case cause := <-panicked:
		if cause == nil || n.seat.Held() {
			t.Errorf("the panic is %v, and the seat is held: %t", cause, n.seat.Held())
		}
	case <-time.After(10 * time.Second):
		t.Error("the panic has not left lead")
	}
}
