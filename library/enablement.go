package library

import (
	"slices"

	"github.com/kraal/kraal/internal/problem"
)

// Rule names what decided the state of a skill or plugin.
type Rule string

// The rules that switch something on or off, strongest first.
const (
	RuleRemoved    Rule = "removed"
	RuleBlocked    Rule = "blocked"
	RuleUnreadable Rule = "unreadable" // its ankole-runtime
	RulePlugin     Rule = "plugin"     // its plugin is off
	RuleOverride   Rule = "override"   // the agent's own setting
	RuleGlobal     Rule = "global"
	RuleScope      Rule = "scope"
	RulePackage    Rule = "package" // its own default
)

// The rules that keep a skill that is on out of a catalog.
const (
	RuleSurface    Rule = "surface"
	RulePlatform   Rule = "platform"
	RuleRecallOnly Rule = "recall_only"
)

// Status is whether something is on for an agent, and why.
type Status struct {
	Enabled bool   `json:"enabled"`
	Rule    Rule   `json:"rule"`
	Reason  string `json:"reason"`
	Hint    string `json:"hint,omitempty"` // how to change a "no"
}

func (st Status) refusal(kind, name string) error {
	if st.Enabled {
		return nil
	}
	return problem.New(problem.Disabled, "%s %q is %s", kind, name, st.Reason).WithHint("%s", st.Hint)
}

// lens is the library as one agent sees it.
type lens struct {
	*State
	agent       string
	own, global settings
	role        *Role    // nil unless a plugin that is on defines the agent
	roleFrom    *release // that plugin
}

func (s *State) lens(agent string) *lens {
	l := &lens{State: s, agent: agent, global: s.settingsOf("")}
	if agent != "" {
		l.own = s.settingsOf(agent)
	}
	for _, e := range s.definer[agent] {
		r := s.inUse(agent)(e)
		if r != nil && r.role(agent) != nil && l.pluginStatus(r).Enabled {
			l.role, l.roleFrom = r.role(agent), r
			break
		}
	}
	return l
}

// switched applies the agent's override, else the global default, if either is set.
func (l *lens) switched(kind, name string, own, global switches) (Status, bool) {
	if on, set := own[name]; set && on {
		return Status{true, RuleOverride, "enabled by an override for agent " + l.agent, ""}, true
	} else if set {
		return Status{false, RuleOverride, "disabled by an override for agent " + l.agent,
			command(kind+" enable", name, l.agent) + " turns it on; `inherit` follows the global default"}, true
	}
	if on, set := global[name]; set && on {
		return Status{true, RuleGlobal, "enabled by the global default", ""}, true
	} else if set {
		return l.off(kind, name, RuleGlobal, "disabled by the global default"), true
	}
	return Status{}, false
}

func (l *lens) off(kind, name string, rule Rule, reason string) Status {
	hint := command(kind+" enable", name, l.agent) + " turns it on"
	if l.agent != "" {
		hint += " for this agent"
	}
	return Status{false, rule, reason, hint}
}

func (l *lens) packageDefault(kind, name string, off bool) Status {
	if off {
		return l.off(kind, name, RulePackage, "disabled by its package's default")
	}
	return Status{true, RulePackage, "enabled by its package's default", ""}
}

func (l *lens) blocked(name string, r *release) (Status, bool) {
	if len(l.Blocked) == 0 || !l.Blocked[blockKey(name, r.Digest)] {
		return Status{}, false
	}
	return Status{false, RuleBlocked, "blocked at version " + short(r.Digest),
		command("skill versions", name, l.agent) + " lists others for `kraal skill use`; " +
			command("skill unblock", name+"@"+short(r.Digest), l.agent) + " lifts the block"}, true
}

func (l *lens) pluginStatus(r *release) Status {
	if st, blocked := l.blocked(r.Name, r); blocked {
		return st
	}
	if st, set := l.switched("plugin", r.Name, l.own.Plugins, l.global.Plugins); set {
		return st
	}
	return l.packageDefault("plugin", r.Name, r.Off)
}

func (l *lens) skillStatus(r *release, k *Skill) Status {
	if st, blocked := l.blocked(k.Name, r); blocked {
		return st
	}
	if k.Surface == Nowhere {
		return Status{false, RuleUnreadable, "disabled because its ankole-runtime cannot be read",
			"set it to any, main or background_job, and add the skill again"}
	}
	if r.Plugin {
		if st := l.pluginStatus(r); st.Rule == RuleBlocked {
			return st
		} else if !st.Enabled {
			return Status{false, RulePlugin, "off because its plugin " + r.Name + " is " + st.Reason, st.Hint}
		}
	}
	if st, set := l.switched("skill", k.Name, l.own.Skills, l.global.Skills); set {
		return st
	}
	switch {
	case k.Off || k.Scope != Custom && k.Scope != Specified:
		return l.packageDefault("skill", k.Name, k.Off)
	case k.Scope == Custom:
		return l.off("skill", k.Name, RuleScope, "disabled by its scope, which leaves it to an operator")
	case l.binds(k):
		return Status{true, RuleScope, "enabled because the role of agent " + l.agent + " binds it", ""}
	}
	return l.off("skill", k.Name, RuleScope, "disabled by its scope, which limits it to agents that bind it")
}

// binds reports whether the agent's role names k.
func (l *lens) binds(k *Skill) bool {
	return l.role != nil && slices.ContainsFunc(l.role.Skills, func(name string) bool {
		if bare(name) != bare(k.Name) {
			return false
		}
		f, _ := l.match(name, l.inUse(l.agent))
		return name == k.Name || f.skill == k
	})
}

// Admit says whether a job of this agent may use a skill now, and which
// version. pinned is the digest that the job first used, or "": a job keeps
// that version even after an upgrade or a removal, but not a block.
// The error says which rule decided, and how to change it.
func (s *State) Admit(agent, name, pinned string) (*Version, error) {
	f, err := s.findPinned(agent, name, pinned)
	if err != nil {
		return nil, err
	}
	if err := s.lens(agent).skillStatus(f.release, f.skill).refusal("skill", f.skill.Name); err != nil {
		return nil, err
	}
	if f.skill.Surface == Main {
		return nil, mainOnly(f.skill)
	}
	return f.release.Version(f.skill), nil
}

func (s *State) findPinned(agent, name, pinned string) (found, error) {
	if pinned == "" {
		return s.findSkill(agent, name)
	}
	f, err := s.match(name, func(e *entry) *release {
		if !e.serves(agent) {
			return nil
		}
		return e.release(pinned)
	})
	if err == nil && f.skill == nil {
		err = noVersion(name, pinned, agent)
	}
	return f, err
}

func mainOnly(k *Skill) error {
	return problem.New(problem.Disabled, "skill %q is for the main agent only (ankole-runtime: main), so a job cannot use it", k.Name).
		WithHint("use it from the main agent, or set ankole-runtime to any and add it again")
}

// Version finds the bytes that a job was admitted to, whatever has become of
// the skill since. name is canonical.
func (s *State) Version(name, digest string) (*Version, bool) {
	f, _ := s.match(name, func(e *entry) *release { return e.release(digest) })
	if f.skill == nil {
		return nil, false
	}
	return f.release.Version(f.skill), true
}

// Template is a plugin's workspace template and workflow.
type Template struct {
	Plugin string `json:"plugin"`
	Digest string `json:"digest"`
	Workflow
}

// Template says whether a new job of this agent may start from a plugin, and
// from what. The steps name the plugin's own skills canonically.
func (s *State) Template(agent, plugin string) (*Template, error) {
	f, err := s.findPlugin(agent, plugin)
	if err != nil {
		return nil, err
	}
	if err := s.lens(agent).pluginStatus(f.release).refusal("plugin", plugin); err != nil {
		return nil, err
	}
	if f.release.Workflow == nil {
		return nil, invalid("plugin %q has no workspace-template/ and no workflow.yaml", plugin).
			WithHint("`kraal plugin list` shows which plugins have a template")
	}
	return &Template{Plugin: plugin, Digest: f.release.Digest, Workflow: *f.release.Workflow}, nil
}
