package orchestrator

import (
	"context"
	"encoding/json"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/kraal/kraal/orchestrator/api"
)

const (
	gatherBytes = 256 << 10
	// gatherLimit is the largest submission that may share a request. A larger
	// one has parts to store first, and would hold up the others.
	gatherLimit = 2 << 10
)

// gatherer lets submissions that are made at the same moment share a request.
// None waits for a timer, or for the reply to another.
type gatherer struct {
	mu   sync.Mutex
	next *batch // not sent yet
}

type batch struct {
	submissions []*submission
	bytes       int
}

type submission struct {
	ctx   context.Context
	body  json.RawMessage
	reply chan submitted
}

type submitted struct {
	job *api.Job
	err error
}

func (c *Client) gather(ctx context.Context, body json.RawMessage) (api.Job, error) {
	s, g := &submission{ctx, body, make(chan submitted, 1)}, c.gatherer
	g.mu.Lock()
	if g.next == nil || g.next.bytes >= gatherBytes {
		g.next = new(batch)
		go c.send(g.next)
	}
	g.next.submissions, g.next.bytes = append(g.next.submissions, s), g.next.bytes+len(body)
	g.mu.Unlock()
	select {
	case <-ctx.Done():
		return api.Job{}, context.Cause(ctx)
	case r := <-s.reply:
		if r.err != nil {
			return api.Job{}, r.err
		}
		return *r.job, nil
	}
}

// send lets the goroutines that are ready to run join a batch, and submits it.
func (c *Client) send(b *batch) {
	runtime.Gosched()
	g := c.gatherer
	g.mu.Lock()
	if g.next == b {
		g.next = nil
	}
	g.mu.Unlock()
	if wanted := slices.DeleteFunc(b.submissions, func(s *submission) bool { return s.ctx.Err() != nil }); len(wanted) > 0 {
		c.submitTogether(wanted)
	}
}

// submitTogether goes on resending for as long as any of the submitters waits.
func (c *Client) submitTogether(batch []*submission) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var gone atomic.Int64
	body := append(make([]byte, 0, len(batch)*(len(batch[0].body)+16)), '[')
	for _, s := range batch {
		body = append(append(body, s.body...), ',')
		defer context.AfterFunc(s.ctx, func() {
			if gone.Add(1) == int64(len(batch)) {
				cancel()
			}
		})()
	}
	body[len(body)-1] = ']'
	results, err := invoke(ctx, c, api.SubmitAndShow, body)
	for i, s := range batch {
		switch {
		case err != nil:
			s.reply <- submitted{err: err}
		case results[i].Error != nil:
			s.reply <- submitted{err: results[i].Error}
		default:
			s.reply <- submitted{job: results[i].Job}
		}
	}
}
