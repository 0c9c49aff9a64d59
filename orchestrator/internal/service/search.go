package service

import (
	"context"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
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
