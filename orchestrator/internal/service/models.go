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

// Similarity says how near in meaning each text is to a query.
type Similarity func(ctx context.Context, query string, texts []string) ([]float64, error)

// SearchBy serves the search for skills: by words, and by meaning too unless
// similarity is nil. Call it before any front serves.
func (s *Service) SearchBy(similarity Similarity) {
	search := func(ctx context.Context, call Call, r library.SearchSkills) (_ []library.Hit, err error) {
		if r.Agent, err = call.scope(r.Agent); err != nil {
			return nil, err
		}
		var skills []library.SkillInfo
		hits, err := readLibrary(s, func(lib *library.State) ([]library.Hit, error) {
			hits, err := lib.Search(r)
			if err == nil && similarity != nil {
				skills = lib.Searchable(r.Viewer)
			}
			return hits, err
		})
		if len(skills) == 0 {
			return hits, err
		}
		texts := make([]string, len(skills))
		for i, skill := range skills {
			texts[i] = skill.SearchText()
		}
		near, err := similarity(ctx, library.Clip(r.Query, 500), texts)
		if err != nil {
			return hits, nil //nolint:nilerr // similarity has logged it, and words still find something
		}
		return library.Blend(r, hits, skills, near), nil
	}
	serve(s, api.SearchSkills, search)
	serve(s, api.FindSkills, search)
}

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
