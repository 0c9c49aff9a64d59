package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
)

// choose keeps the plugins and skills that are named. A skill chosen from a
// plugin stands alone, as if its folder had been added by itself.
func choose(candidates []*candidate, only []string) ([]*candidate, error) {
	plugins, skills := map[string][]*candidate{}, map[string][]*candidate{}
	for _, c := range candidates {
		if c.Plugin {
			plugins[c.Name] = append(plugins[c.Name], c)
		}
		for _, dir := range c.skills {
			name, alone := dir.name, loneSkill(dir)
			if k := new(report).readSkill(dir, c.dir); k != nil {
				name = k.Name
			}
			for _, called := range slices.Compact([]string{name, dir.name, c.Name + ":" + name}) {
				skills[called] = append(skills[called], alone)
			}
		}
	}
	var chosen []*candidate
	for _, name := range only {
		matches := plugins[name]
		if len(matches) == 0 {
			matches = skills[name]
		}
		if err := exactlyOne(name, matches, plugins, skills); err != nil {
			return nil, err
		}
		if !slices.Contains(chosen, matches[0]) {
			chosen = append(chosen, matches[0])
		}
	}
	return chosen, nil
}

func exactlyOne(name string, matches []*candidate, known ...map[string][]*candidate) error {
	if i := slices.IndexFunc(matches, func(c *candidate) bool { return c.dir != matches[0].dir }); i >= 0 {
		return problem.New(problem.Ambiguous, "%q could be %s or %s", name, matches[0].dir.shown, matches[i].dir.shown).
			WithHint("name it as plugin:skill, or add its own folder")
	}
	if len(matches) > 0 {
		return nil
	}
	var names []string
	for _, byName := range known {
		for called := range byName {
			names = append(names, called)
		}
	}
	err := problem.New(problem.NotFound, "no skill or plugin there is called %q", name)
	if near := userfile.Suggest(name, names); near != "" {
		return err.WithHint("did you mean %q?", near)
	}
	return err.WithHint("give the name from its SKILL.md or plugin.json")
}

// nameApart gives a plugin's skills distinct canonical names. Of two with one
// name, the one whose folder has it keeps it, and the other takes its path.
func (c *candidate) nameApart(skills []*skill) (named []*skill) {
	slices.SortStableFunc(skills, func(a, b *skill) int { return rankForName(a.Name, a.dir) - rankForName(b.Name, b.dir) })
	taken, wanted := map[string]*skill{}, map[string]bool{}
	for _, k := range skills {
		wanted[k.Name] = true
	}
	for _, k := range skills {
		if first := taken[k.Name]; first != nil {
			other := library.CleanName(strings.TrimPrefix(k.Dir, "skills/"))
			if other == "" || wanted[other] {
				c.fail(k.file, 0, nameTaken(k.Name, first.file, "this one is left out"))
				continue
			}
			c.warn(k.file, 0, nameTaken(k.Name, first.file, fmt.Sprintf("this one is called %q", other)))
			k.Name, wanted[other] = other, true
		}
		taken[k.Name] = k
		k.Name = c.Name + ":" + k.Name
		named = append(named, k)
	}
	return named
}

// rankForName is lower for the better claim to a name: a folder that has that
// name, and is not hidden.
func rankForName(name string, dir *node) (rank int) {
	if dir.name != name {
		rank += 2
	}
	for n := dir; n.parent != nil; n = n.parent {
		if n.name[0] == '.' {
			return rank + 1
		}
	}
	return rank
}

func nameTaken(name string, by *node, outcome string) *problem.Error {
	return problem.New(problem.Conflict, "%s is also called %q, so %s", by.shown, name, outcome).WithHint("rename one of them")
}

// settleNames leaves one package of each name. A lone skill that loses its
// name takes its folder's, if that is free.
func settleNames(candidates []*candidate) {
	rank := func(c *candidate) int {
		if c.Plugin {
			return rankForName(c.Name, c.dir) - 4
		}
		return rankForName(c.Name, c.dir)
	}
	ranked := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.refused })
	slices.SortStableFunc(ranked, func(a, b *candidate) int { return rank(a) - rank(b) })
	taken := map[string]*candidate{}
	for _, c := range slices.Backward(ranked) {
		taken[c.Name] = c
	}
	for _, c := range ranked {
		first, other := taken[c.Name], library.CleanName(c.dir.name)
		switch {
		case first == c:
		case first.Digest == c.Digest:
			c.report = nil
			for _, dir := range c.skills {
				c.note(dir.skillFile(), invalid("left out as an exact copy of what is in %s", first.dir.shown))
			}
			c.refused, c.skills = true, nil
		case c.Plugin || len(c.Tools) > 0 || other == "" || taken[other] != nil:
			c.refuse(c.mainFile(), nameTaken(c.Name, first.mainFile(), "this one is left out"))
		default:
			c.warn(c.mainFile(), 0, nameTaken(c.Name, first.mainFile(), fmt.Sprintf("this one is called %q", other)))
			c.Name, c.Skills[0].Name, taken[other] = other, other, c
		}
	}
}
