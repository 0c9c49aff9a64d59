package library

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// MaxInstall is the most JSON, in bytes, that the events of one Install may
// hold: with their envelopes, they fit a frame.
const MaxInstall = 192 << 10

// MaxInstallPackages is the most packages that one Install may hold.
const MaxInstallPackages = 128

// stagingLife is how long the parts of an unfinished install are kept.
const stagingLife = time.Hour

// Install adds packages whose packs are already stored: all of them, or none.
// Package load builds these commands, and splits what does not fit one.
type Install struct {
	Agent    string `json:"agent,omitempty"`    // install for this agent alone
	Disabled bool   `json:"disabled,omitempty"` // and switch them off
	Replace  bool   `json:"replace,omitempty"`  // take over names that another source holds
	// Shipped marks the binary's own packages, which yield to an operator's
	// removal or replacement of them.
	Shipped bool `json:"shipped,omitempty"`
	// A version that was installed before needs only its name, source and digest.
	Packages []Package `json:"packages"`

	// A plugin with too many skills for one command comes alone in several.
	// Offset counts the skills already sent; More is set on all but the last.
	Offset int  `json:"offset,omitempty"`
	More   bool `json:"more,omitempty"`
}

// Prospect is what an Install would make of one package.
type Prospect struct {
	Stored    bool           `json:"stored,omitempty"`    // the version is known: upload nothing
	Unchanged bool           `json:"unchanged,omitempty"` // installing it would change nothing
	Pinned    string         `json:"pinned,omitempty"`    // why another version would stay in use
	Refusal   *problem.Error `json:"refusal,omitempty"`
}

// Plan tells a client, before it uploads anything, what would become of each
// of c's packages. It reads only their names, sources and digests.
func (s *State) Plan(c Install) ([]Prospect, error) {
	if err := validateAudience(c.Agent); err != nil {
		return nil, err
	}
	plan := make([]Prospect, len(c.Packages))
	for i := range c.Packages {
		plan[i] = s.prospect(c, &c.Packages[i])
	}
	return plan, nil
}

func (s *State) prospect(c Install, p *Package) Prospect {
	e := s.Packages[c.Agent][p.Name]
	if e == nil {
		return Prospect{}
	}
	newest := e.newest()
	foreign := newest.Source != p.Source
	prospect := Prospect{Stored: e.release(p.Digest) != nil}
	switch {
	case c.Shipped && (e.Removed || foreign), !e.Removed && newest.Digest == p.Digest:
		prospect.Unchanged = true
	case e.Removed, foreign && c.Replace:
		return prospect
	case foreign:
		prospect.Refusal = problem.New(problem.Conflict, "%q is already installed from %s", p.Name, newest.Source).
			WithHint("add --replace to put this one in its place")
		return prospect
	}
	if pin := e.Pins[c.Agent]; pin != "" && pin != p.Digest {
		prospect.Pinned = "version " + short(pin) + " is pinned and stays in use; " +
			command("skill use", p.Name+"@latest", c.Agent) + " moves to the newest"
	}
	return prospect
}

// Decide implements Command.
func (c Install) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	plan, err := s.Plan(c)
	if err != nil {
		return nil, err
	}
	if err := c.validate(); err != nil {
		return nil, err
	}
	var decided []events.Payload
	for i, prospect := range plan {
		p := c.Packages[i]
		if prospect.Refusal != nil {
			return nil, prospect.Refusal
		}
		if prospect.Stored {
			p.Plugin = s.Packages[c.Agent][p.Name].release(p.Digest).Plugin
		}
		if c.Disabled && !c.More {
			decided = append(decided, s.switchEvents(p.Plugin, p.Name, c.Agent, Disable)...)
		}
		switch {
		case prospect.Unchanged, prospect.Stored && c.More:
		case prospect.Stored:
			again := Package{Name: p.Name, Source: p.Source, Digest: p.Digest}
			decided = append(decided, &PackageInstalled{Owner: c.Agent, Package: again})
		default:
			event, err := c.newVersion(s, p)
			if err != nil {
				return nil, err
			}
			decided = append(decided, event...)
		}
	}
	return decided, nil
}

func (c Install) validate() error {
	if (c.More || c.Offset != 0) && (len(c.Packages) != 1 || c.Offset < 0) {
		return invalid("a part of a package must come alone, at an offset of 0 or more")
	}
	encoded, err := json.Marshal(c.Packages)
	if err != nil || len(encoded) > MaxInstall || len(c.Packages) > MaxInstallPackages {
		return problem.New(problem.TooLarge, "one install may describe %d packages in %d KiB at most", MaxInstallPackages, MaxInstall>>10).
			WithHint("split a plugin with this many tools, agents or steps into several")
	}
	seen := map[string]bool{}
	for _, p := range c.Packages {
		if seen[p.Name] {
			return invalid("package %q comes twice in one install", p.Name)
		}
		seen[p.Name] = true
	}
	return nil
}

func (c Install) newVersion(s *State, p Package) ([]events.Payload, error) {
	staged := s.Staged[stagingKey(c.Agent, p.Name, p.Digest)].Skills
	if len(staged) < c.Offset {
		return nil, problem.New(problem.Conflict, "the earlier parts of plugin %q are gone", p.Name).WithHint("add it again")
	}
	whole := p
	whole.Skills = slices.Concat(staged[:c.Offset], p.Skills)
	if err := whole.validate(); err != nil {
		return nil, err
	}
	switch {
	case !c.More:
		return []events.Payload{&PackageInstalled{Owner: c.Agent, Package: p, Staged: c.Offset}}, nil
	case len(staged) >= len(whole.Skills): // another client is adding the same bytes
		return nil, nil
	}
	return []events.Payload{&PackageStaged{Owner: c.Agent, Name: p.Name, Digest: p.Digest, Offset: c.Offset, Skills: p.Skills}}, nil
}

// staging is the skills sent so far of a plugin that comes in parts.
type staging struct {
	Skills []Skill   `json:"skills"`
	Time   time.Time `json:"time"`
}

func stagingKey(owner, name, digest string) string { return owner + "/" + name + "@" + digest }

func (s *State) stage(data *PackageStaged, now time.Time) bool {
	key := stagingKey(data.Owner, data.Name, data.Digest)
	earlier := s.Staged[key].Skills
	if len(earlier) < data.Offset {
		return false
	}
	s.Staged[key] = staging{slices.Concat(earlier[:data.Offset], data.Skills), now}
	return true
}

func (s *State) install(data *PackageInstalled, event events.Event) bool {
	key := stagingKey(data.Owner, data.Name, data.Digest)
	staged := s.Staged[key].Skills
	if len(staged) < data.Staged {
		return false
	}
	maps.DeleteFunc(s.Staged, func(k string, st staging) bool { return k == key || event.Time.Sub(st.Time) > stagingLife })

	r := &release{Package: data.Package, Added: event.Time, Actor: event.Actor}
	if data.Staged > 0 {
		r.Skills = slices.Concat(staged[:data.Staged], r.Skills)
	}
	e := s.Packages[data.Owner][data.Name]
	if e == nil {
		e = &entry{Owner: data.Owner, Name: data.Name}
		if s.Packages[e.Owner] == nil {
			s.Packages[e.Owner] = map[string]*entry{}
		}
		s.Packages[e.Owner][e.Name] = e
	} else {
		s.supersede(e, r)
	}
	e.Releases = append(e.Releases, r)
	s.indexRelease(e, r)
	s.packagesChanged()
	return true
}

// supersede readies e for r to become its newest version.
func (s *State) supersede(e *entry, r *release) {
	if e.Removed || e.newest().Source != r.Source {
		e.Removed, e.Pins = false, nil
	}
	if known := e.release(r.Digest); known != nil {
		source := r.Source
		r.Package, r.Source = known.Package, source
		e.Releases = slices.DeleteFunc(e.Releases, func(other *release) bool { return other == known })
		return
	}
	// A change elsewhere in a plugin must not free a blocked skill.
	for key := range s.Blocked {
		name, digest, _ := strings.Cut(key, "@")
		earlier, k := e.release(digest), r.skill(name)
		if earlier == nil || k == nil || !r.Plugin {
			continue
		}
		if was := earlier.skill(name); was != nil && was.Content == k.Content {
			s.Blocked[blockKey(name, r.Digest)] = true
		}
	}
}

// Remove uninstalls a plugin or a lone skill. Its history, settings and
// lessons stay, and jobs that have already used it may finish.
type Remove struct {
	Agent string `json:"agent,omitempty"` // the agent that it was added for
	Name  string `json:"name"`
}

// Decide implements Command.
func (c Remove) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	f, err := s.findKnown(c.Agent, c.Name)
	if err != nil {
		return nil, err
	}
	kind := "skill"
	if f.skill == nil {
		kind = "plugin"
	}
	switch {
	case f.entry.Removed:
		return nil, nil
	case f.skill != nil && f.release.Plugin:
		return nil, invalid("skill %q is part of plugin %q", f.skill.Name, f.entry.Name).WithHint("%s removes it all; %s switches this one off",
			command("library remove", f.entry.Name, f.entry.Owner), command("skill disable", f.skill.Name, c.Agent))
	case f.entry.Owner != c.Agent:
		return nil, invalid("%q is installed for everyone, not for agent %s", f.entry.Name, c.Agent).
			WithHint("leave out --agent, or use %s", command(kind+" disable", f.entry.Name, c.Agent))
	}
	return []events.Payload{&PackageRemoved{Owner: c.Agent, Name: f.entry.Name}}, nil
}

func (s *State) remove(data *PackageRemoved) bool {
	e := s.Packages[data.Owner][data.Name]
	if e == nil {
		return false
	}
	e.Removed, e.Pins = true, nil
	s.packagesChanged()
	return true
}
