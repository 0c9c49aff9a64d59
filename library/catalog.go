package library

import (
	"fmt"
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	// DefaultBudget is a catalog's size in characters, unless another is asked for.
	DefaultBudget = 16_000
	// shortestBlurb is the least of a description that still says when to use a skill.
	shortestBlurb = 100
)

// Catalog is the list of skills that goes into a model's prompt.
type Catalog struct {
	Text    string `json:"text"` // one "- name: description" line for each skill
	Listed  int    `json:"listed"`
	Omitted int    `json:"omitted"` // left out for the budget; search finds them
}

// Catalog writes the viewer's catalog in at most budget characters, or
// DefaultBudget for 0. To fit, it first shortens the longest descriptions, and
// then leaves skills out and says so. Skills that were chosen for this agent
// come first, and so are the last to go.
func (s *State) Catalog(v Viewer, budget int) (Catalog, error) {
	if err := v.validate(); err != nil {
		return Catalog{}, err
	}
	if budget <= 0 {
		budget = DefaultBudget
	}
	lines := s.lens(v.Agent).catalogLines(v)
	size := func(blurb int) (total int) {
		for _, line := range lines {
			total += line.size(blurb)
		}
		return total
	}
	blurb := max(shortestBlurb, sort.Search(budget, func(blurb int) bool { return size(blurb+1) > budget }))
	const more = "(%d more skills are not listed; search finds them.)\n"
	room := budget
	if size(blurb) > budget {
		room -= len(fmt.Sprintf(more, len(lines)))
	}
	var text strings.Builder
	catalog := Catalog{Omitted: len(lines)}
	for _, line := range lines {
		if line.size(blurb) > room {
			break
		}
		room -= line.size(blurb)
		fmt.Fprintf(&text, "- %s: %s\n", line.skill.Name, Clip(strings.Join(strings.Fields(line.skill.Description), " "), blurb))
		catalog.Listed++
		catalog.Omitted--
	}
	if catalog.Omitted > 0 && room >= 0 {
		fmt.Fprintf(&text, more, catalog.Omitted)
	}
	catalog.Text = text.String()
	return catalog, nil
}

type catalogLine struct {
	skill             *Skill
	name, description int // in characters
}

func (line catalogLine) size(blurb int) int {
	return len("- : \n") + line.name + min(line.description, blurb)
}

func (l *lens) catalogLines(v Viewer) []catalogLine {
	var chosen, others []catalogLine
	for f := range l.skillsOf(v.Agent) {
		info := l.describe(v, f)
		if !info.Listed {
			continue
		}
		line := catalogLine{f.skill, utf8.RuneCountInString(info.Name), utf8.RuneCountInString(info.Description)}
		if info.Owner != "" || info.Rule == RuleOverride || l.binds(f.skill) {
			chosen = append(chosen, line)
		} else {
			others = append(others, line)
		}
	}
	return append(chosen, others...)
}

// Clip shortens text to at most limit characters, and marks the cut.
func Clip(text string, limit int) string {
	if utf8.RuneCountInString(text) <= limit {
		return text
	}
	return fmt.Sprintf("%.*s…", limit-1, text)
}
