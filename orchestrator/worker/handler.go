package worker

import (
	"context"
	"encoding/json"
	"fmt"
)

// Handle makes w run jobs of a kind with a function, which gets the job's args
// decoded from JSON. Its result and its error are as for a Runner. Args that do
// not decode fail the job at once.
func Handle[Args, Result any](w *Worker, kind string, handle func(context.Context, *Job, Args) (Result, error)) {
	w.Register(kind, handler[Args, Result](handle))
}

type handler[Args, Result any] func(context.Context, *Job, Args) (Result, error)

func (h handler[Args, Result]) Run(ctx context.Context, job *Job) (any, error) {
	var args Args
	data, err := load(ctx, job, job.assigned.Job.Args)
	if err != nil {
		return nil, err
	}
	if data != nil {
		if err := json.Unmarshal(data, &args); err != nil {
			return nil, Final(fmt.Errorf("the job's args do not fit its handler: %w", err))
		}
	}
	return h(ctx, job, args)
}
