package worker

import (
	"context"
	"sync"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

const maxReports = 2048 // in one request

// outbox holds the reports that are on their way to the leader.
type outbox struct {
	mu      sync.Mutex
	reports []api.Report
	replies []func(api.Reported) // one for each report; none may block
	closed  bool
	filled  chan struct{}
}

// unsent is the reply to a report that the worker's end has overtaken.
func unsent() api.Reported {
	return api.Reported{Error: &api.Error{Code: problem.Unavailable, Message: errShutdown.Error()}}
}

func (o *outbox) add(report api.Report, reply func(api.Reported)) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		reply(unsent())
		return
	}
	o.reports, o.replies = append(o.reports, report), append(o.replies, reply)
	select {
	case o.filled <- struct{}{}:
	default:
	}
}

// sendReports keeps one request in flight; what queues meanwhile makes the next.
func (w *Worker) sendReports(ctx context.Context) {
	var (
		reports []api.Report
		replies []func(api.Reported)
	)
	for o := &w.outbox; !o.closed; {
		select {
		case <-ctx.Done():
		case <-o.filled:
		}
		o.mu.Lock()
		reports, o.reports = o.reports, reports[:0]
		replies, o.replies = o.replies, replies[:0]
		o.closed = ctx.Err() != nil
		o.mu.Unlock()
		w.send(ctx, reports, replies)
		clear(replies)
	}
}

func (w *Worker) send(ctx context.Context, reports []api.Report, replies []func(api.Reported)) {
	var (
		answers []api.Reported
		err     = ctx.Err()
	)
	if len(reports) == 0 {
		return
	} else if err == nil && len(reports) <= maxReports {
		answers, err = orchestrator.Call(ctx, w.client, api.ReportJobs, reports)
		for err != nil && w.outlast(ctx, err) == nil {
			answers, err = orchestrator.Call(ctx, w.client, api.ReportJobs, reports)
		}
	}
	if half := len(reports) / 2; len(reports) > maxReports || problem.Is(err, problem.TooLarge) && half > 0 {
		w.send(ctx, reports[:half], replies[:half])
		w.send(ctx, reports[half:], replies[half:])
		return
	}
	for i, reply := range replies {
		if err != nil {
			reply(api.Reported{Error: problem.From(err)})
		} else {
			reply(answers[i])
		}
	}
}

// post sends the job's next report. It goes on when the job's context ends, for
// even then there is something to tell.
func (j *Job) post(news api.Report, reply func(api.Reported)) {
	news.ClaimID, news.Progress = j.claim, j.assigned.Job.Progress()
	j.worker.outbox.add(news, reply)
}

// report posts news and waits for the reply.
func (j *Job) report(news api.Report) error {
	replied := make(chan api.Reported, 1)
	j.post(news, func(reply api.Reported) { replied <- reply })
	switch reply := <-replied; {
	case reply.Next != nil:
		j.assigned = *reply.Next
		return nil
	case j.life.Err() != nil:
		return errShutdown
	case reply.Error != nil && reply.Error.Code != problem.Stale:
		return reply.Error
	}
	j.cancel(ErrRevoked)
	return ErrRevoked
}
