package library

import (
	"cmp"
	"slices"
	"strings"
)

// Searchable lists every skill that Search could find for a viewer.
func (s *State) Searchable(v Viewer) (skills []SkillInfo) {
	l, viewable := s.lens(v.Agent), s.viewable(v)
	for i, doc := range s.finder().docs {
		if viewable(i) {
			skills = append(skills, l.describe(v, doc))
		}
	}
	return skills
}

// SearchText is what of a skill is compared with a query by meaning.
func (k SkillInfo) SearchText() string {
	const limit = 500 // characters, which fit a small model's 512 tokens in any script
	return Clip(strings.TrimSpace(bare(k.Name)+": "+k.Description+" "+strings.Join(k.Tags, ", ")), limit)
}

// Blend joins a search by words with the similarity of each of skills to the
// query. Models differ in the scale of their similarities, so each counts by its
// place between the least and the greatest. Words count for half as much, which
// settles near ties and keeps an exact name on top.
func Blend(q SearchSkills, byWords []Hit, skills []SkillInfo, similarity []float64) []Hit {
	const wordWeight, worthListing = 0.5, 0.5
	hits := []Hit{}
	if len(skills) == 0 {
		return hits
	}
	least, most := slices.Min(similarity), slices.Max(similarity)
	for i, skill := range skills {
		hit := Hit{skill, 1}
		if most > least {
			hit.Score = (similarity[i] - least) / (most - least)
		}
		matched := slices.IndexFunc(byWords, func(h Hit) bool { return h.Name == skill.Name })
		if matched >= 0 {
			hit.Score += wordWeight * byWords[matched].Score / byWords[0].Score
		}
		if matched >= 0 || hit.Score >= worthListing {
			hits = append(hits, hit)
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return cmp.Compare(b.Score, a.Score) })
	return hits[:min(len(hits), cmp.Or(max(q.Limit, 0), defaultHits))]
}
