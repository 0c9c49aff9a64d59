package library

import (
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// Latest, in place of a digest, makes Use choose the newest version. It leaves
// no pin, unless an agent needs one to get past everyone's.
const Latest = "latest"

// Use pins everyone, or one agent, to a version of a package, until the next
// Use: adding a newer version does not move a pin. Naming one of a plugin's
// skills pins the whole plugin. Used for everyone, it also brings back a
// package that was removed.
type Use struct {
	Agent  string `json:"agent,omitempty"`
	Name   string `json:"name"`
	Digest string `json:"digest"` // any unique prefix, Latest, or Inherit to remove the pin
}

// Decide implements Command.
func (c Use) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	f, err := s.findKnown(c.Agent, c.Name)
	if err != nil {
		return nil, err
	}
	e, pin := f.entry, ""
	if c.Digest == Latest && c.Agent != "" && e.Pins[""] != "" {
		c.Digest = f.versions()[0].Digest
	}
	if c.Digest != Latest && c.Digest != string(Inherit) {
		r, err := f.findVersion(c.Digest, c.Agent)
		if err != nil {
			return nil, err
		}
		for _, name := range []string{f.name(), e.Name} {
			if st, blocked := s.lens(c.Agent).blocked(name, r); blocked {
				return nil, st.refusal("skill", f.name())
			}
		}
		pin = r.Digest
	}
	var decided []events.Payload
	if e.Removed {
		if e.Owner != c.Agent {
			return nil, removed(e, "package", e.Name)
		}
		again := Package{Name: e.Name, Source: e.newest().Source, Digest: e.newest().Digest}
		decided = append(decided, &PackageInstalled{Owner: e.Owner, Package: again})
	}
	if e.Pins[c.Agent] != pin {
		decided = append(decided, &SkillPinned{Owner: e.Owner, Package: e.Name, Agent: c.Agent, Digest: pin})
	}
	return decided, nil
}

func (s *State) pin(data *SkillPinned) bool {
	e := s.Packages[data.Owner][data.Package]
	switch {
	case e == nil || data.Digest != "" && e.release(data.Digest) == nil:
		return false
	case data.Digest == "":
		delete(e.Pins, data.Agent)
	case e.Pins == nil:
		e.Pins = map[string]string{data.Agent: data.Digest}
	default:
		e.Pins[data.Agent] = data.Digest
	}
	s.packagesChanged()
	return true
}

// Block bars a version of a skill, or of a whole plugin, from every agent and
// every job, queued and running ones too. It beats every other setting.
type Block struct {
	Agent  string `json:"agent,omitempty"` // only to find a package that was added for one agent
	Name   string `json:"name"`
	Digest string `json:"digest"`         // any unique prefix
	Lift   bool   `json:"lift,omitempty"` // undo the block instead
}

// Decide implements Command.
func (c Block) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	f, err := s.findKnown(c.Agent, c.Name)
	if err != nil {
		return nil, err
	}
	r, err := f.findVersion(c.Digest, c.Agent)
	if err != nil {
		return nil, err
	}
	switch blocked := s.Blocked[blockKey(f.name(), r.Digest)]; {
	case c.Lift && blocked:
		return []events.Payload{&SkillUnblocked{Skill: f.name(), Digest: r.Digest}}, nil
	case c.Lift && s.Blocked[blockKey(r.Name, r.Digest)]:
		return nil, problem.New(problem.Conflict, "that version of the whole plugin %q is blocked", r.Name).
			WithHint("use %s", command("skill unblock", r.Name+"@"+short(r.Digest), c.Agent))
	case !c.Lift && !blocked:
		return []events.Payload{&SkillBlocked{Skill: f.name(), Digest: r.Digest}}, nil
	}
	return nil, nil
}

func blockKey(name, digest string) string { return name + "@" + digest }

// IsBlocked reports whether this version of a skill, given by its canonical
// name, or of a plugin is barred.
func (s *State) IsBlocked(name, digest string) bool {
	return len(s.Blocked) > 0 && (s.Blocked[blockKey(name, digest)] || s.Blocked[blockKey(packageOf(name), digest)])
}

// versions lists the versions of f's package that hold it, the newest first.
func (f found) versions() []*release {
	var versions []*release
	for _, r := range slices.Backward(f.entry.Releases) {
		if f.skill == nil || r.skill(f.skill.Name) != nil {
			versions = append(versions, r)
		}
	}
	return versions
}

func (f found) findVersion(prefix, agent string) (*release, error) {
	list := command("skill versions", f.name(), agent)
	if prefix == "" {
		return nil, invalid("no version of %q is named", f.name()).WithHint("write NAME@DIGEST; %s lists the digests", list)
	}
	matches := slices.DeleteFunc(f.versions(), func(r *release) bool { return !strings.HasPrefix(r.Digest, strings.ToLower(prefix)) })
	switch len(matches) {
	case 0:
		return nil, noVersion(f.name(), prefix, agent)
	case 1:
		return matches[0], nil
	}
	return nil, problem.New(problem.Ambiguous, "%d versions of %q start with %s", len(matches), f.name(), prefix).
		WithHint("give more of the digest; %s lists them", list)
}

func noVersion(name, digest, agent string) error {
	return problem.New(problem.NotFound, "%q has no version %.64q", name, digest).
		WithHint("%s lists its versions", command("skill versions", name, agent))
}

// VersionInfo is one version of a skill or plugin.
type VersionInfo struct {
	Name    string    `json:"name"`
	Digest  string    `json:"digest"`
	Source  string    `json:"source"`
	Added   time.Time `json:"added"`
	Actor   string    `json:"actor"`
	Current bool      `json:"current"` // the asking agent uses it
	Pinned  bool      `json:"pinned"`  // for everyone
	Agents  []string  `json:"agents"`  // pinned to it one by one; an agent is told only of itself
	Blocked bool      `json:"blocked"`
}

// Versions lists the versions of a skill or plugin, the newest first, even
// after its removal.
func (s *State) Versions(agent, name string) ([]VersionInfo, error) {
	f, err := s.findKnown(agent, name)
	if err != nil {
		return nil, err
	}
	var list []VersionInfo
	for _, r := range f.versions() {
		info := VersionInfo{
			Name: f.name(), Digest: r.Digest, Source: r.Source, Added: r.Added, Actor: r.Actor,
			Current: s.inUse(agent)(f.entry) == r, Pinned: f.entry.Pins[""] == r.Digest,
			Agents: []string{}, Blocked: s.IsBlocked(f.name(), r.Digest),
		}
		for pinned, digest := range f.entry.Pins {
			if pinned != "" && digest == r.Digest && (agent == "" || agent == pinned) {
				info.Agents = append(info.Agents, pinned)
			}
		}
		slices.Sort(info.Agents)
		list = append(list, info)
	}
	return list, nil
}
