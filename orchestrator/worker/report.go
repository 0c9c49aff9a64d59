package worker

import (
	"context"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

const maxReports = 1024 // in one request

// report is an api.Report on its way to the leader.
type report struct {
	api.Report
	reply chan api.Reported
}

// sendReports keeps one request in flight; what queues meanwhile makes the next.
func (w *Worker) sendReports(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-w.reports:
			batch := []*report{first}
			for range len(w.reports) {
				batch = append(batch, <-w.reports)
			}
			w.send(ctx, batch)
		}
	}
}

func (w *Worker) send(ctx context.Context, batch []*report) {
	request := make([]api.Report, len(batch))
	for i, r := range batch {
		request[i] = r.Report
	}
	replies, err := orchestrator.Call(ctx, w.client, api.ReportJobs, request)
	for err != nil && w.outlast(ctx, err) == nil {
		replies, err = orchestrator.Call(ctx, w.client, api.ReportJobs, request)
	}
	if problem.Is(err, problem.TooLarge) && len(batch) > 1 {
		w.send(ctx, batch[:len(batch)/2])
		w.send(ctx, batch[len(batch)/2:])
		return
	}
	for i, r := range batch {
		if err != nil {
			r.reply <- api.Reported{Error: problem.From(err)}
		} else {
			r.reply <- replies[i]
		}
	}
}

// post queues the job's next report, and returns what waits for the reply. Both
// go on when the job's context ends, for even then there is something to tell.
func (j *Job) post(news api.Report) (wait func() error) {
	news.ClaimID, news.Progress = j.claim, j.assigned.Job.Progress()
	r := &report{news, make(chan api.Reported, 1)}
	select {
	case j.worker.reports <- r:
	case <-j.life.Done():
	}
	return func() error {
		select {
		case <-j.life.Done():
			return errShutdown
		case reply := <-r.reply:
			switch {
			case reply.Next != nil:
				j.assigned = *reply.Next
				return nil
			case reply.Error != nil && reply.Error.Code != problem.Stale:
				return reply.Error
			}
			j.cancel(ErrRevoked)
			return ErrRevoked
		}
	}
}
