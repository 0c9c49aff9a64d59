package orchestrator

import (
	"context"
	"encoding/json"
	"sync"
	"sync/atomic"

	"github.com/kraal/kraal/orchestrator/api"
)

const (
	// gatherLanes is how many gathered requests travel at once: enough for the
	// client to prepare one while the server commits another.
	gatherLanes = 2
	gatherBytes = 256 << 10
	// gatherLimit is the largest submission that may share a request. A larger
	// one has parts to store first, and would hold up the others.
	gatherLimit = 2 << 10
)

// gatherer does for submissions what the leader does for events: those that
// arrive while others are under way share the next request. None waits for a timer.
type gatherer struct {
	mu      sync.Mutex
	waiting []*submission
	lanes   int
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
	if g.waiting = append(g.waiting, s); g.lanes < gatherLanes {
		g.lanes++
		go func() {
			for batch := g.take(); batch != nil; batch = g.take() {
				c.submitTogether(batch)
			}
		}()
	}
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

// take returns the next request's submissions, or frees its caller's lane.
func (g *gatherer) take() (batch []*submission) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for size := 0; len(g.waiting) > 0 && size < gatherBytes; g.waiting = g.waiting[1:] {
		if s := g.waiting[0]; s.ctx.Err() == nil {
			batch, size = append(batch, s), size+len(s.body)
		}
	}
	if batch == nil {
		g.lanes--
	}
	return batch
}

// submitTogether goes on resending for as long as any of the submitters waits.
func (c *Client) submitTogether(batch []*submission) {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	var gone atomic.Int64
	body := []byte{'['}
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
