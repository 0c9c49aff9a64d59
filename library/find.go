package library

import (
	"maps"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library/search"
)

const (
	defaultHits = 10
	maxQuery    = 16 << 10 // bytes
)

// SearchSkills asks for the skills that best fit some words.
type SearchSkills struct {
	Viewer
	Query string `json:"query"`
	Limit int    `json:"limit,omitempty"` // 10 if 0
}

// Hit is a skill that search found.
type Hit struct {
	SkillInfo
	Score float64 `json:"score"`
}

// finder indexes every version that some agent uses, once for all agents.
type finder struct {
	index *search.Index
	docs  []found
}

func newFinder() *finder {
	const name, tags, description = 3, 2, 1
	return &finder{index: search.NewIndex(name, tags, description)}
}

// update makes f what a new finder of s would be, reading only the skills that
// it has not seen.
func (f *finder) update(s *State) *finder {
	numbers := make(map[found]int, len(f.docs))
	for number, doc := range f.docs {
		numbers[doc] = number
	}
	var order []int
	f.docs = f.docs[:0]
	for _, owner := range slices.Sorted(maps.Keys(s.Packages)) {
		for _, e := range s.shelves()[owner] {
			pinned := slices.Collect(maps.Values(e.Pins))
			for _, r := range e.Releases {
				if e.Removed || r != e.newest() && !slices.Contains(pinned, r.Digest) {
					continue
				}
				for i, k := range r.Skills {
					doc := found{e, r, &r.Skills[i]}
					number, seen := numbers[doc]
					if !seen {
						number = f.index.Add(k.Name, strings.Join(k.Tags, "\n"), k.Description)
					}
					f.docs, order = append(f.docs, doc), append(order, number)
				}
			}
		}
	}
	f.index.Keep(order)
	return f
}

// Search ranks skills by name, tags and description, best first. It finds
// what the viewer could view, whether or not that is in the catalog, and
// nothing else counts against the limit.
func (s *State) Search(q SearchSkills) ([]Hit, error) {
	switch err := q.validate(); {
	case err != nil:
		return nil, err
	case strings.TrimSpace(q.Query) == "":
		return nil, invalid("the query is empty").WithHint("say what the skill should do")
	case len(q.Query) > maxQuery:
		return nil, problem.New(problem.TooLarge, "a query may have %d KiB at most", maxQuery>>10).WithHint("use a few words")
	case q.Limit <= 0:
		q.Limit = defaultHits
	}
	l, finder := s.lens(q.Agent), s.finder()
	hits := []Hit{}
	for _, hit := range finder.index.Search(q.Query, q.Limit, s.viewable(q.Viewer)) {
		hits = append(hits, Hit{l.describe(q.Viewer, finder.docs[hit.Doc]), hit.Score})
	}
	return hits, nil
}

// viewable tests the finder's documents for a viewer.
func (s *State) viewable(v Viewer) func(doc int) bool {
	l, docs, inUse := s.lens(v.Agent), s.finder().docs, s.inUse(v.Agent)
	return func(doc int) bool {
		f := docs[doc]
		return inUse(f.entry) == f.release && (v.Surface != Job || v.loads(f.skill)) && l.skillStatus(f.release, f.skill).Enabled
	}
}
