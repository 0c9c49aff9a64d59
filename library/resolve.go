package library

import (
	"iter"
	"slices"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

// found is a skill in one version of its package. Where a name may also be a
// plugin's, skill is nil for that.
type found struct {
	entry   *entry
	release *release
	skill   *Skill
}

func (f found) name() string {
	if f.skill == nil {
		return f.entry.Name
	}
	return f.skill.Name
}

// entriesNamed gives the packages of this name that agent has or once had,
// its own before everyone's.
func (s *State) entriesNamed(agent, name string) iter.Seq[*entry] {
	return func(yield func(*entry) bool) {
		if own := s.Packages[agent][name]; agent != "" && own != nil && !yield(own) {
			return
		}
		if shared := s.Packages[""][name]; shared != nil {
			yield(shared)
		}
	}
}

// installed gives the package of this name that agent has, or nil. One added
// for the agent hides everyone's.
func (s *State) installed(agent, name string) *entry {
	for e := range s.entriesNamed(agent, name) {
		if !e.Removed {
			return e
		}
	}
	return nil
}

// shelf lists the packages that agent has, by name.
func (s *State) shelf(agent string) []*entry {
	shelves := s.shelves()
	shelf := slices.Clone(shelves[""])
	if own := shelves[agent]; agent != "" && len(own) > 0 {
		shelf = append(shelf, own...)
		slices.SortFunc(shelf, compareEntries)
	}
	return slices.DeleteFunc(shelf, func(e *entry) bool { return s.installed(agent, e.Name) != e })
}

// skillsOf yields every skill that agent has, on or off, package by package:
// of the packages named, if any are.
func (s *State) skillsOf(agent string, packages ...string) iter.Seq[found] {
	return func(yield func(found) bool) {
		var shelf []*entry
		if len(packages) == 0 {
			shelf = s.shelf(agent)
		}
		for _, name := range union(packages, nil) {
			if e := s.installed(agent, name); e != nil {
				shelf = append(shelf, e)
			}
		}
		for _, e := range shelf {
			r := e.current(agent)
			for i := range r.Skills {
				if !yield(found{e, r, &r.Skills[i]}) {
					return
				}
			}
		}
	}
}

// skillCalled finds a skill of r by its canonical or bare name.
func (r *release) skillCalled(name string) *Skill {
	if r.Plugin && name == bare(name) {
		name = r.Name + ":" + name
	}
	return r.skill(name)
}

// match resolves a skill's name among the versions that pick chooses, one or
// none for each package. A canonical name wins; a bare one must be unique.
// With no match, it returns the zero found.
func (s *State) match(name string, pick func(*entry) *release) (found, error) {
	var matches []found
	for _, e := range s.holders[bare(name)] {
		r := pick(e)
		if r == nil {
			continue
		}
		if k := r.skillCalled(name); k != nil {
			matches = append(matches, found{e, r, k})
		}
	}
	var names []string
	for _, f := range slices.Backward(matches) { // an agent's own package sorts after everyone's
		if f.skill.Name == name {
			return f, nil
		}
		names = append(names, f.skill.Name)
	}
	slices.Reverse(names)
	switch names = slices.Compact(names); len(names) {
	case 0:
		return found{}, nil
	case 1:
		return matches[len(matches)-1], nil
	}
	return found{}, problem.New(problem.Ambiguous, "skill %q could be %s", name, choices(names)).
		WithHint("name it with its plugin, as in %s", names[0])
}

// inUse picks the version that agent uses now.
func (s *State) inUse(agent string) func(*entry) *release {
	return func(e *entry) *release {
		if s.installed(agent, e.Name) != e {
			return nil
		}
		return e.current(agent)
	}
}

// everHad picks the newest version that held a skill of this name, of the
// packages that agent has or once had.
func everHad(agent, name string) func(*entry) *release {
	return func(e *entry) *release {
		for _, r := range slices.Backward(e.Releases) {
			if e.serves(agent) && r.skillCalled(name) != nil {
				return r
			}
		}
		return nil
	}
}

func (e *entry) serves(agent string) bool { return e.Owner == "" || e.Owner == agent }

// findSkill resolves a name among the skills that agent has now.
func (s *State) findSkill(agent, name string) (found, error) {
	if err := validateAudience(agent); err != nil {
		return found{}, err
	}
	f, err := s.match(name, s.inUse(agent))
	if err == nil && f.skill == nil {
		err = s.noSkill(agent, name)
	}
	return f, err
}

// findKnownSkill is findSkill, but goes on to skills that were removed or are
// only in another version: their history and settings still matter.
func (s *State) findKnownSkill(agent, name string) (found, error) {
	f, missing := s.findSkill(agent, name)
	if !problem.Is(missing, problem.NotFound) {
		return f, missing
	}
	f, err := s.match(name, everHad(agent, name))
	if err == nil && f.skill == nil {
		err = missing
	}
	return f, err
}

// findKnown resolves a package's name or else a skill's, now or in the past.
func (s *State) findKnown(agent, name string) (found, error) {
	f, err := s.findKnownSkill(agent, name)
	e := s.installed(agent, name)
	if e == nil && (err != nil || f.entry.Removed) {
		for e = range s.entriesNamed(agent, name) {
			break
		}
	}
	if e != nil && e.current(agent).Plugin && validateAudience(agent) == nil {
		return found{entry: e, release: e.current(agent)}, nil
	}
	return f, err
}

// noSkill says why agent has no skill of this name. It tells an agent nothing
// of what other agents own.
func (s *State) noSkill(agent, name string) error {
	if f, _ := s.match(name, everHad(agent, name)); f.skill != nil {
		if f.entry.Removed {
			return removed(f.entry, "skill", f.skill.Name)
		}
		return problem.New(problem.NotFound, "skill %q is not in the version of %q that is in use", f.skill.Name, f.entry.Name).
			WithHint("%s lists the versions that have it", command("skill versions", f.skill.Name, agent))
	}
	err := problem.New(problem.NotFound, "there is no skill %.130q", name)
	if e := s.installed(agent, name); e != nil {
		return err.WithHint("that is a plugin: use `kraal plugin`, or name one of the skills that `kraal skill list --all` shows")
	}
	for _, e := range s.holders[bare(name)] {
		if agent == "" && e.Owner != "" && !e.Removed {
			return err.WithHint("agent %s has one of its own: add --agent %s", e.Owner, e.Owner)
		}
	}
	var names []string
	for f := range s.skillsOf(agent) {
		names = append(names, f.skill.Name, bare(f.skill.Name))
	}
	if near := userfile.Suggest(name, names); near != "" {
		return err.WithHint("did you mean %q?", near)
	}
	return err.WithHint("`kraal skill list --all` shows what is installed, and `kraal library add PATH` adds more")
}

func removed(e *entry, kind, name string) error {
	return problem.New(problem.NotFound, "%s %q was removed", kind, name).
		WithHint("add it again, or bring it back with %s", command("skill use", e.Name+"@latest", e.Owner))
}

// findPlugin resolves a name among the plugins that agent has now.
func (s *State) findPlugin(agent, name string) (found, error) {
	if err := validateAudience(agent); err != nil {
		return found{}, err
	}
	err := problem.New(problem.NotFound, "there is no plugin %.130q", name)
	if e := s.installed(agent, name); e != nil {
		if r := e.current(agent); r.Plugin {
			return found{entry: e, release: r}, nil
		}
		return found{}, err.WithHint("that is a skill: use `kraal skill`")
	}
	for e := range s.entriesNamed(agent, name) {
		return found{}, removed(e, "plugin", name)
	}
	var names []string
	for _, e := range s.shelf(agent) {
		if e.current(agent).Plugin {
			names = append(names, e.Name)
		}
	}
	if near := userfile.Suggest(name, names); near != "" {
		return found{}, err.WithHint("did you mean %q?", near)
	}
	return found{}, err.WithHint("`kraal plugin list` shows what is installed")
}

// findKnownPlugin is findPlugin, but goes on to plugins that were removed.
func (s *State) findKnownPlugin(agent, name string) (found, error) {
	if f, err := s.findKnown(agent, name); err == nil && f.skill == nil {
		return f, nil
	}
	return s.findPlugin(agent, name)
}
