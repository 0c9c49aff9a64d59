package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Message returns the next message that was sent to the job, if there is one,
// without waiting. Messages arrive with the claim and with each checkpoint.
func (j *Job) Message(ctx context.Context) (text string, ok bool, err error) {
	if j.place.Answers >= len(j.assigned.Job.Messages) {
		return "", false, nil
	}
	j.place.Answers++
	text, err = load(ctx, j, j.assigned.Job.Messages[j.place.Answers-1])
	return text, err == nil, err
}

var errParked = errors.New("the job waits for a person")

// Ask returns the next message as the answer to a question. If there is none
// yet, its error, once the runner returns it, parks the job and frees its slot.
func (j *Job) Ask(ctx context.Context, question string) (string, error) {
	if answer, ok, err := j.Message(ctx); ok || err != nil {
		return answer, err
	}
	text, err := events.Keep(ctx, j.worker.client.Store(), question)
	if err != nil {
		return "", trouble(err)
	}
	return "", &ending{errParked, api.End{Park: &api.Question{Text: text}, Seen: len(j.assigned.Job.Messages)}}
}

// Rejected is the error of Approve when a person said no.
type Rejected struct{ Tool, Reason string }

func (r *Rejected) Error() string {
	return fmt.Sprintf("the call of %s was rejected: %s", r.Tool, r.Reason)
}

// Approve asks a person whether tool may be called with args, and parks the job
// as Ask does. It returns the arguments that were approved, which the person
// may have edited. Returning its *Rejected fails the job for good.
func Approve[Args any](ctx context.Context, j *Job, tool string, args Args) (approved Args, err error) {
	if j.place.Verdicts >= len(j.assigned.Job.Verdicts) {
		kept, err := events.KeepJSON(ctx, j.worker.client.Store(), args)
		if err != nil {
			return approved, trouble(err)
		}
		return approved, &ending{errParked, api.End{Park: &api.Question{Tool: tool, Args: kept}}}
	}
	verdict := j.assigned.Job.Verdicts[j.place.Verdicts]
	j.place.Verdicts++
	if verdict.Tool != tool {
		return approved, Final(problem.New(problem.Conflict, "the verdict is on %s, but the job now asks about %s", verdict.Tool, tool).
			WithHint("a handler must ask in the same order each time it starts"))
	}
	if !verdict.Approved {
		reason, err := load(ctx, j, verdict.Text)
		if err != nil {
			return approved, err
		}
		return approved, Final(&Rejected{tool, reason})
	}
	data, err := load(ctx, j, verdict.Args)
	if err == nil {
		err = json.Unmarshal(data, &approved)
	}
	return approved, err
}
