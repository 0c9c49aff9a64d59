package service

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/kraal/kraal/orchestrator/api"
)

// explained is view, with why the job is not running.
func (s *Service) explained(ctx context.Context, job *api.Record, brief bool) (api.Job, error) {
	view, err := s.view(ctx, job, brief)
	if err != nil || job.Status != api.Queued && job.Status != api.Waiting {
		return view, err
	}
	if view.Why, err = s.Leader.Why(ctx, job); view.Why != "" || err != nil {
		return view, err
	}
	workers, err := s.Leader.Workers(ctx)
	switch {
	case slices.ContainsFunc(workers, func(w api.WorkerInfo) bool { return w.Runs(job.Spec) }):
		view.Why = "it waits for a free slot"
	case len(job.Platforms) > 0:
		view.Why = fmt.Sprintf("no worker on %s runs jobs of the kind %q", strings.Join(job.Platforms, " or "), job.Kind)
	default:
		view.Why = fmt.Sprintf("no worker runs jobs of the kind %q", job.Kind)
	}
	return view, err
}
