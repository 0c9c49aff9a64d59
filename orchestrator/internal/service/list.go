package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > api.MaxBatch {
		return 0, problem.New(problem.Invalid, "a limit of %d is not between 1 and %d", limit, api.MaxBatch).WithHint("ask for a page at a time")
	}
	return cmp.Or(limit, 50), nil
}

// pageEffort bounds the search for a page, in keys of the index.
const pageEffort = 100_000

// list gives up after effort, unless that is zero.
func (s *Service) list(ctx context.Context, call Call, r api.ListRequest, effort int) (page api.Page, err error) {
	limit, err := pageSize(r.Limit)
	if err == nil && r.Before != "" {
		r.Before, err = s.resolve(call, r.Before)
	}
	if err != nil {
		return page, err
	}
	var jobs []*api.Record
	page.Next, err = s.search(call, r.Filter, r.Before, effort, func(job *api.Record) bool {
		jobs = append(jobs, job)
		return len(jobs) < limit
	})
	if err != nil {
		return page, err
	} else if len(jobs) == limit {
		page.Next = jobs[limit-1].ID
	}
	page.Jobs, err = s.views(ctx, jobs, r.Brief)
	return page, err
}

// walk visits the jobs that match a filter, newest first.
func (s *Service) walk(call Call, f api.Filter, before string, visit func(*api.Record) bool) error {
	_, err := s.search(call, f, before, 0, visit)
	return err
}

// search is walk with a bound, as in index.Intersect.
func (s *Service) search(call Call, f api.Filter, before string, effort int, visit func(*api.Record) bool) (reached string, err error) {
	if f.Agent, err = call.scope(f.Agent); err != nil {
		return "", err
	}
	if f.Status != "" {
		if err := f.Status.Validate(); err != nil {
			return "", err
		}
	}
	skill, uses := "", func(*api.Record) bool { return true }
	if f.Skill != "" {
		if skill, uses, err = s.skillFilter(f); err != nil {
			return "", err
		}
	}
	x, err := s.Projection.Index()
	if err != nil {
		return "", err
	}
	_, digest, _ := strings.Cut(f.Skill, "@")
	tags, err := x.Narrowest(f.Agent, f.Status, skill, digest)
	if err != nil {
		return "", err
	}
	return x.Intersect(tags, before, effort, func(job *api.Record) bool {
		matches := cmp.Or(f.Agent, job.Agent) == job.Agent && cmp.Or(f.Status, job.Status) == job.Status && uses(job)
		return !matches || visit(job)
	})
}

// skillFilter returns the full name of the skill in f, and a test for the jobs
// that use it. A job that has not begun is taken to use today's version.
func (s *Service) skillFilter(f api.Filter) (string, func(*api.Record) bool, error) {
	name, digest, _ := strings.Cut(f.Skill, "@")
	today, err := readLibrary(s, func(lib *library.State) (library.SkillInfo, error) {
		return lib.Skill(library.Viewer{Agent: f.Agent}, name)
	})
	if problem.Is(err, problem.Ambiguous) {
		return "", nil, err
	}
	name = cmp.Or(today.Name, name) // a draft, or one agent's own skill, is not found
	return name, func(job *api.Record) bool {
		used := job.Pins[name]
		if used == "" && !job.Status.Finished() {
			used = today.Digest
		}
		return strings.HasPrefix(used, digest) && (job.Pins[name] != "" || slices.Contains(slices.Concat(job.Plan...), name))
	}, nil
}
