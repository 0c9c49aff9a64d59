package service

import (
	"context"
	"maps"
	"slices"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/leader"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

// DreamWith serves dreaming, by a model profile or, with "", by facts alone.
// Call it before any front serves.
func (s *Service) DreamWith(profile string) {
	serve(s, api.Dream, func(ctx context.Context, call Call, r api.DreamRequest) (_ api.Job, err error) {
		dream := core.Dream{Model: profile}
		if dream.Agent, err = call.owner(r.Agent); err != nil {
			return api.Job{}, err
		}
		if dream.ID, err = newID(call.jobID(r.ID, 0)); err != nil {
			return api.Job{}, err
		}
		outcomes, err := s.Leader.Do(ctx, call.command(core.ChangeLibrary{Command: library.Lapse{}}), call.command(dream))
		if err == nil {
			err = outcomes[1].Err
		}
		if err != nil {
			return api.Job{}, err
		}
		return s.view(ctx, outcomes[1].Job, false)
	})
	serve(s, api.ReadDossier, s.dossier)
	serve(s, api.Learn, s.learn)
}

// DreamDaily lets overdue lessons lapse, and starts each agent's round if the
// core finds that it is time.
func (s *Service) DreamDaily(ctx context.Context, profile string) error {
	agents, err := projection.Read(s.Projection, func(state *core.State) ([]string, error) { return slices.Sorted(maps.Keys(state.Dreams)), nil })
	if len(agents) == 0 {
		return err
	}
	commands := []core.Command{{Actor: leader.Actor, Do: core.ChangeLibrary{Command: library.Lapse{}}}}
	for _, agent := range agents {
		commands = append(commands, core.Command{Actor: leader.Actor, Do: core.Dream{ID: api.NewID(), Agent: agent, Model: profile, Daily: true}})
	}
	_, err = s.commitAll(ctx, commands)
	return err
}

func (s *Service) dossier(_ context.Context, _ Call, claim api.ClaimID) (dossier api.Dossier, err error) {
	learn, err := projection.Read(s.Projection, func(state *core.State) (library.Learn, error) {
		learn, err := state.Learning(api.Learning{ClaimID: claim}, s.Leader.Clock())
		if err == nil {
			dossier.Due = state.Library.Due(learn.Agent, s.Leader.Clock())
			dossier.Lessons, err = state.Library.Lessons(learn.Agent, "")
		}
		return learn, err
	})
	for _, evidence := range learn.Evidence {
		job, err := s.Projection.Job(evidence.Job)
		if err != nil {
			return dossier, err
		} else if !job.Erased {
			dossier.Jobs = append(dossier.Jobs, job)
		}
	}
	return dossier, err
}

func (s *Service) learn(ctx context.Context, call Call, r api.Learning) (api.Learned, error) {
	learned, err := projection.Read(s.Projection, func(state *core.State) (api.Learned, error) {
		learn, err := state.Learning(r, s.Leader.Clock())
		payloads, dropped := learn.Judge(state.Library, s.Leader.Clock())
		learned := api.Learned{Dropped: append([]string{}, dropped...)}
		for _, payload := range payloads {
			switch payload.(type) {
			case *library.LessonAdded:
				learned.Added++
			case *library.LessonRenewed:
				learned.Renewed++
			default:
				learned.Retired++
			}
		}
		return learned, err
	})
	if err == nil {
		_, err = s.commit(ctx, core.Command{Actor: asWorker(call).Actor(), Do: core.Learn{Learning: r}})
	}
	return learned, err
}
