package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// output reads a step's output: from its worker while it runs, and from the
// blob store once its end is recorded.
func (s *Service) output(ctx context.Context, call Call, r api.OutputRequest) (api.Output, error) {
	job, err := s.job(call, r.ID)
	if err != nil {
		return api.Output{}, err
	}
	earlier := slices.IndexFunc(job.FailedRuns, func(run api.Run) bool { return run.Step == r.Step && run.StartedAt.Equal(r.Run) })
	i := slices.IndexFunc(job.Runs, func(run api.Run) bool { return run.Step == r.Step })
	switch {
	case job.Erased:
		return api.Output{}, core.Erased(job)
	case i < 0 || r.Stdout < 0 || r.Stderr < 0:
		return api.Output{}, problem.New(problem.NotFound, "job %s has no such output of step %d", api.ShortID(job.ID), r.Step).
			WithHint("`kraal job show` lists the steps that have begun")
	case earlier >= 0:
		return s.storedOutput(ctx, job.FailedRuns[earlier], r)
	case !r.Run.IsZero() && !r.Run.Equal(job.Runs[i].StartedAt):
		return api.Output{Done: true}, nil
	case !job.Runs[i].Open():
		return s.storedOutput(ctx, job.Runs[i], r)
	}

	r.ID, r.Run, r.Wait = job.ID, job.Runs[i].StartedAt, r.Wait && job.Status == api.Running
	out := s.Node.LiveOutput(ctx, job.Claim.Worker, r)
	if len(out.Stdout)+len(out.Stderr) > 0 {
		return out, nil
	}
	// The worker has nothing more. If the step has just ended, its record will follow.
	waiting, cancel := context.WithTimeout(ctx, 100*time.Millisecond)
	defer cancel()
	moved := false
	err = s.Projection.AwaitJob(waiting, job.ID, func() (bool, error) {
		now, err := s.Projection.Job(job.ID)
		moved = err == nil && now.Count != job.Count
		return moved || !r.Wait, err
	})
	if moved {
		return s.output(ctx, call, r)
	}
	out.Done = job.Status != api.Running
	return out, err
}

func (s *Service) storedOutput(ctx context.Context, run api.Run, r api.OutputRequest) (api.Output, error) {
	piece := func(blob events.Blob, offset int64) ([]byte, error) {
		offset = min(offset, blob.Size)
		return events.ReadRange(ctx, s.Store, blob, offset, min(blob.Size-offset, api.OutputPiece))
	}
	stdout, outErr := piece(run.Stdout, r.Stdout)
	stderr, errErr := piece(run.Stderr, r.Stderr)
	done := run.Stdout.Size-r.Stdout <= api.OutputPiece && run.Stderr.Size-r.Stderr <= api.OutputPiece
	return api.Output{Stdout: stdout, Stderr: stderr, Done: done, StdoutSize: run.Stdout.Size, StderrSize: run.Stderr.Size}, cmp.Or(outErr, errErr)
}
