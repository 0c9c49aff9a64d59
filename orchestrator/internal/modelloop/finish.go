package modelloop

import (
	"context"
	"encoding/json"
	"errors"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// A job ends only by a call of this tool. A reply without a call is as often a
// plan, an excuse or a call that the server did not recognise as it is an answer.
const (
	finishTool  = "finish"
	aboutFinish = "End the job. Call it alone, once you have seen the results of all other calls."
	callFinish  = "A reply without a call does not end the job, and nobody reads it. Go on with a tool, or call finish."
)

type finishArgs struct {
	Result    string `json:"result" jsonschema:"all that the person will read: the answer itself, or what you made, and what you could not do"`
	Succeeded bool   `json:"succeeded" jsonschema:"false if the task was not done"`
}

// finish leaves the reason for a failure in the trajectory, which can be erased,
// and out of the log.
func (l *loop) finish(_ context.Context, args finishArgs) (result, error) {
	if !args.Succeeded {
		l.verdict = problem.New(problem.Failed, "the model %s gave up", l.model.name).WithHint("`kraal job logs` ends with its reason")
		r := success("The job has failed. If you read this, a person has asked you to try again.")
		r.Failed = true
		return r, nil
	}
	if err := l.doubt(args.Result); err != nil {
		return refusal(err), nil
	}
	return success("Your result is in."), nil
}

// doubt returns why a claim of success cannot be true. A template's checks judge
// the work better than its calls can.
func (l *loop) doubt(answer string) error {
	switch {
	case len(l.links[l.lastReply()].Calls) > 1:
		return errors.New("finish must be the only call of its turn")
	case strings.TrimSpace(answer) == "":
		return errors.New("the result is empty")
	case len(l.job.Record().Charter.Gates) > 0:
	case l.memo.Unread:
		return errors.New("the inputs have not been looked at; read them with read_file")
	case l.memo.Tried && !l.memo.Acted:
		return errors.New("every call so far was refused, so nothing has been done; if that is how it stands, say so with succeeded false")
	}
	return nil
}

// concludes reports whether the model has no more to do after an entry, unless
// it is told otherwise.
func concludes(link api.Link) bool {
	return (link.Kind == api.ResultEntry && link.Tool == finishTool || link.Kind == api.CheckEntry) && !link.Failed
}

// conclusion is the result that the model gave, once an entry concludes.
func (l *loop) conclusion() (string, error) {
	var args finishArgs
	err := json.Unmarshal([]byte(l.links[l.lastReply()].Calls[0].Args), &args)
	return args.Result, err
}
