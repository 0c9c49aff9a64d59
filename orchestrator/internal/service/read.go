package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/index"
)

func (s *Service) serveReads() {
	serve(s, api.ShowJob, func(ctx context.Context, call Call, r api.ShowRequest) (api.Job, error) {
		job, err := s.job(call, r.ID)
		if err != nil {
			return api.Job{}, err
		}
		return s.explained(ctx, job, r.Brief)
	})
	s.serveActivity()
	serve(s, api.WaitJob, s.wait)
	serve(s, api.ListJobs, func(ctx context.Context, call Call, r api.ListRequest) ([]api.Job, error) {
		page, err := s.list(ctx, call, r, 0)
		return page.Jobs, err
	})
	serve(s, api.PageJobs, func(ctx context.Context, call Call, r api.ListRequest) (api.Page, error) {
		return s.list(ctx, call, r, pageEffort)
	})
	serve(s, api.ReadInbox, s.inbox)
	serve(s, api.ReadOutput, s.output)
	serve(s, api.ReadLayers, func(_ context.Context, call Call, r api.JobAt) ([]api.Layer, error) {
		_, layers, err := s.layers(call, r, (*api.Record).Files)
		return layers, err
	})
}

// resolve returns the whole id that id is, or is the end of.
func (s *Service) resolve(call Call, id string) (string, error) {
	const wholeID, choices = 36, 5
	if id = strings.ToLower(id); len(id) == wholeID {
		return id, nil
	} else if id == "" {
		return "", core.NoSuchJob(id)
	}
	x, err := s.Projection.Index()
	if err != nil {
		return "", err
	}
	agent, _ := call.scope("")
	ids, err := x.Suffixed(agent, id, choices)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", core.NoSuchJob(id)
	case len(ids) > 1:
		return "", problem.New(problem.Ambiguous, "several jobs end in %q, such as %s", id, strings.Join(ids, ", ")).WithHint("give more of the id")
	}
	return ids[0], nil
}

// job returns a job that the caller may see. Another agent's does not exist.
func (s *Service) job(call Call, id string) (*api.Record, error) {
	whole, err := s.resolve(call, id)
	if err != nil {
		return nil, err
	}
	job, err := s.Projection.Job(whole)
	if err == nil && (job == nil || call.Role == api.Agent && job.Agent != call.Name) {
		return nil, core.NoSuchJob(id)
	}
	return job, err
}

// layers returns a job, and those of the layers that pick gives that it had at an event.
func (s *Service) layers(call Call, r api.JobAt, pick func(*api.Record) []api.Layer) (*api.Record, []api.Layer, error) {
	job, err := s.job(call, r.ID)
	switch {
	case err != nil:
		return nil, nil, err
	case job.Erased:
		return nil, nil, core.Erased(job)
	case r.At > s.Projection.Head().Events:
		return nil, nil, problem.New(problem.Invalid, "there is no event %d yet", r.At).WithHint("`kraal job show` gives each step's event")
	case r.At != 0 && r.At < job.Seq:
		return nil, nil, problem.New(problem.Invalid, "job %s did not exist at event %d; it was created by event %d", api.ShortID(job.ID), r.At, job.Seq).
			WithHint("`kraal job show` gives each step's event")
	}
	return job, slices.DeleteFunc(pick(job), func(l api.Layer) bool { return r.At != 0 && l.Seq > r.At }), nil
}

func (s *Service) wait(ctx context.Context, call Call, r api.WaitRequest) (api.Job, error) {
	job, err := s.job(call, r.ID)
	if err != nil {
		return api.Job{}, err
	}
	waiting, cancel := context.WithTimeout(ctx, api.MaxWait)
	defer cancel()
	err = s.Projection.AwaitJob(waiting, job.ID, func() (done bool, err error) {
		if job, err = s.Projection.Job(job.ID); err != nil {
			return false, err
		}
		return r.Version == 0 && job.Status.Settled() || r.Version != 0 && job.Count > r.Version, nil
	})
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return api.Job{}, err
	}
	return s.explained(ctx, job, r.Brief)
}

func (s *Service) inbox(ctx context.Context, call Call, r api.InboxRequest) ([]api.Notice, error) {
	agent, err := call.owner(r.Agent)
	limit, limitErr := pageSize(r.Limit)
	if err := cmp.Or(err, limitErr); err != nil {
		return nil, err
	}
	var found []index.Notice
	waiting, cancel := context.WithTimeout(ctx, api.MaxWait)
	defer cancel()
	err = s.Projection.AwaitInbox(waiting, agent, func() (bool, error) {
		x, err := s.Projection.Index()
		if err == nil {
			found, err = x.Notices(agent, r.Cursor, limit)
		}
		return len(found) > 0 || !r.Wait, err
	})
	jobs := make([]*api.Record, len(found))
	for i := 0; i < len(found) && err == nil; i++ {
		jobs[i], err = s.Projection.Job(found[i].Job)
	}
	if err != nil {
		return nil, err
	}
	views, err := s.views(ctx, jobs, false)
	notices := make([]api.Notice, len(found))
	for i, n := range found {
		notices[i] = api.Notice{Cursor: n.Seq, Status: n.Status, Job: views[i]}
	}
	return notices, err
}
