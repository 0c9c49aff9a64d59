package front

import (
	"context"
	"encoding/json"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// Notices publishes each agent's notices on its subject, while anyone listens.
// As with any NATS subject, a notice can be missed; the inbox has them all.
type Notices struct {
	conn    *nats.Conn
	service *service.Service
	heard   func(subject string) bool
	queue   chan noticed
}

type noticed struct {
	seq uint64
	job *api.Record
}

// NewNotices starts to gather notices. heard reports whether a subject has a subscriber.
func NewNotices(conn *nats.Conn, s *service.Service, heard func(subject string) bool) *Notices {
	n := &Notices{conn, s, heard, make(chan noticed, api.MaxBatch)}
	s.Projection.Observe(n)
	return n
}

// Noticed implements projection.Observer.
func (n *Notices) Noticed(seq uint64, job *api.Record) {
	if n.heard(api.NoticePrefix + job.Agent) {
		select {
		case n.queue <- noticed{seq, job}:
		default:
		}
	}
}

// Committed implements projection.Observer.
func (*Notices) Committed(*events.Frame) {}

// Run publishes until ctx ends.
func (n *Notices) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case next := <-n.queue:
			notice, err := n.service.Notice(ctx, next.seq, next.job.Status, next.job.ID)
			if err != nil || n.publish(notice) != nil { // it may be too large, and this much is not
				notice.Cursor, notice.Status = next.seq, next.job.Status
				notice.Job = api.Job{ID: next.job.ID, Agent: next.job.Agent, Kind: next.job.Kind, Status: next.job.Status}
				_ = n.publish(notice)
			}
		}
	}
}

func (n *Notices) publish(notice api.Notice) error {
	data, err := json.Marshal(notice)
	if err != nil {
		return err
	}
	return n.conn.Publish(api.NoticePrefix+notice.Job.Agent, data)
}
