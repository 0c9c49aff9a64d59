package service

import (
	"context"
	"slices"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

func (s *Service) serveControl() {
	serve(s, api.StopJob, func(ctx context.Context, call Call, r api.JobID) (api.Job, error) {
		return s.control(ctx, call, r.ID, func(id string) (core.Action, error) { return core.Stop{Job: id}, nil })
	})
	serve(s, api.RetryJob, func(ctx context.Context, call Call, r api.JobID) (api.Job, error) {
		return s.control(ctx, call, r.ID, func(id string) (core.Action, error) { return core.Retry{Job: id}, nil })
	})
	serve(s, api.SendJob, func(ctx context.Context, call Call, r api.Message) (api.Job, error) {
		return s.control(ctx, call, r.ID, func(id string) (core.Action, error) {
			if strings.TrimSpace(r.Text) == "" {
				return nil, problem.New(problem.Invalid, "the message is empty").WithHint("say something, or use `kraal job stop`")
			}
			text, err := s.keepText(ctx, r.Text)
			return core.Send{Job: id, Version: r.Version, Text: text}, err
		})
	})
	serve(s, api.ReviewJob, func(ctx context.Context, call Call, r api.Review) (api.Job, error) {
		return s.control(ctx, call, r.ID, func(id string) (core.Action, error) {
			text, err := s.keepText(ctx, r.Text)
			if err != nil || r.Args == nil {
				return core.Review{Job: id, Version: r.Version, Approve: r.Approve, Text: text}, err
			}
			args, err := events.Keep(ctx, s.Store, r.Args)
			return core.Review{Job: id, Version: r.Version, Approve: r.Approve, Text: text, Args: &args}, err
		})
	})
	serve(s, api.StopJobs, s.stopAll)
	s.serveTalk()
}

// control commits an action on one of the caller's jobs, and returns the job.
func (s *Service) control(ctx context.Context, call Call, id string, action func(id string) (core.Action, error)) (api.Job, error) {
	job, err := s.job(call, id)
	if err != nil {
		return api.Job{}, err
	}
	do, err := action(job.ID)
	if err == nil {
		err = s.once(ctx, call, do)
	}
	if err == nil {
		job, err = s.Projection.Job(job.ID)
	}
	if err != nil {
		return api.Job{}, err
	}
	return s.view(ctx, job, false)
}

func (s *Service) keepText(ctx context.Context, text string) (events.Spill[string], error) {
	if len(text) > api.MaxText {
		return events.Spill[string]{}, problem.New(problem.TooLarge, "the text has %d bytes; the limit is %d", len(text), api.MaxText).WithHint("shorten it")
	}
	return events.Keep(ctx, s.Store, text)
}

func (s *Service) stopAll(ctx context.Context, call Call, f api.Filter) (count api.Count, err error) {
	// Running jobs go last, or their slots would start jobs that are about to be
	// stopped. The second pass is for those that changed status during the first.
	statuses := slices.Repeat([]api.Status{api.Waiting, api.WaitingOnUser, api.Queued, api.Running}, 2)
	if f.Status != "" {
		statuses = []api.Status{f.Status}
	}
	for _, f.Status = range statuses {
		var stops []core.Command
		err := s.walk(call, f, "", func(job *api.Record) bool {
			stops = append(stops, call.command(core.Stop{Job: job.ID}))
			return !f.Status.Finished()
		})
		if err != nil {
			return count, err
		}
		stopped, err := s.commitAll(ctx, stops)
		if count.Jobs += stopped.Jobs; err != nil {
			return count, err
		}
	}
	if name, _, _ := strings.Cut(f.Skill, "@"); count.Jobs == 0 && name != "" { // perhaps it is misspelt
		_, err = readLibrary(s, func(lib *library.State) (library.SkillInfo, error) {
			return lib.Skill(library.Viewer{Agent: f.Agent}, name)
		})
	}
	return count, err
}

// commitAll commits commands a round at a time, so that other callers get their
// turn, and counts those that changed something.
func (s *Service) commitAll(ctx context.Context, commands []core.Command) (count api.Count, err error) {
	for chunk := range slices.Chunk(commands, 1000) {
		outcomes, err := s.Leader.Do(ctx, chunk...)
		if err != nil {
			return count, err
		}
		for _, outcome := range outcomes {
			if outcome.Changed {
				count.Jobs++
			}
		}
	}
	return count, nil
}
