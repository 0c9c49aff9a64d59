package library

import (
	"runtime"
	"slices"
	"strings"
)

// Viewer is who asks about skills, and from where.
type Viewer struct {
	Agent   string  `json:"agent,omitempty"`
	Surface Surface `json:"surface,omitempty"` // Anywhere is an operator's view: no skill is held back for its surface
	// Platforms are the workers' GOOS values. None means this machine's.
	Platforms []string `json:"platforms,omitempty"`
}

func (v Viewer) validate() error {
	if v.Surface != Anywhere && v.Surface != Main && v.Surface != Job {
		return invalid("unknown surface %.40q", v.Surface).WithHint("use %s or %s", Main, Job)
	}
	return validateAudience(v.Agent)
}

func (v Viewer) loads(k *Skill) bool {
	return v.Surface == Anywhere || k.Surface == Anywhere || k.Surface == v.Surface
}

func (v Viewer) runs(k *Skill) bool {
	return len(k.Platforms) == 0 || slices.ContainsFunc(k.Platforms, func(goos string) bool {
		return slices.Contains(v.Platforms, goos) || len(v.Platforms) == 0 && goos == runtime.GOOS
	})
}

// SkillInfo is a skill as one agent has it.
type SkillInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Plugin      string `json:"plugin"`
	Digest      string `json:"digest"`
	Status
	Listed     bool     `json:"listed"`          // it is in the viewer's catalog
	Owner      string   `json:"owner,omitempty"` // the one agent that it was added for
	Surface    Surface  `json:"surface,omitempty"`
	RecallOnly bool     `json:"recall_only,omitempty"`
	Platforms  []string `json:"platforms,omitempty"`
	Title      string   `json:"title,omitempty"`
	Category   string   `json:"category,omitempty"`
	Tags       []string `json:"tags,omitempty"`
	Access              // what it has been granted
}

func (l *lens) describe(v Viewer, f found) SkillInfo {
	k := f.skill
	info := SkillInfo{
		Name: k.Name, Description: k.Description, Plugin: f.release.pluginName(), Digest: f.release.Digest,
		Status: l.skillStatus(f.release, k), Owner: f.entry.Owner,
		Surface: k.Surface, RecallOnly: k.RecallOnly && f.entry.Owner == "", Platforms: k.Platforms,
		Title: k.Title, Category: k.Category, Tags: k.Tags, Access: f.access(v.Agent),
	}
	hide := func(rule Rule, why, hint string) {
		info.Rule, info.Reason, info.Hint = rule, info.Reason+", but "+why, hint
	}
	switch {
	case !info.Enabled:
	case !v.loads(k):
		hide(RuleSurface, "it loads only on the "+string(k.Surface)+" surface", "its ankole-runtime sets that")
	case !v.runs(k):
		hide(RulePlatform, "its platforms are only "+strings.Join(k.Platforms, ", "), "start a worker on one of them")
	case info.RecallOnly:
		hide(RuleRecallOnly, "brain-recall-only keeps it out of the catalog", "`kraal skill search` finds it")
	default:
		info.Listed = true
	}
	return info
}

// ListSkills asks for an agent's skills.
type ListSkills struct {
	Viewer
	All      bool     `json:"all,omitempty"`      // add those that are off or out of the catalog
	Packages []string `json:"packages,omitempty"` // only the skills of these
	Offset   int      `json:"offset,omitempty"`
	Limit    int      `json:"limit,omitempty"` // 0 is no limit
}

// Skills lists what is in the viewer's catalog, with no size budget, by
// package and then by name.
func (s *State) Skills(q ListSkills) ([]SkillInfo, error) {
	if err := q.validate(); err != nil {
		return nil, err
	}
	l, list, skip := s.lens(q.Agent), []SkillInfo{}, q.Offset
	for f := range s.skillsOf(q.Agent, q.Packages...) {
		switch info := l.describe(q.Viewer, f); {
		case !q.All && !info.Listed:
		case skip > 0:
			skip--
		default:
			if list = append(list, info); len(list) == q.Limit {
				return list, nil
			}
		}
	}
	return list, nil
}

// Skill describes one skill, on or off, or even removed: the reply to a change.
func (s *State) Skill(v Viewer, name string) (SkillInfo, error) {
	if err := v.validate(); err != nil {
		return SkillInfo{}, err
	}
	f, err := s.findKnownSkill(v.Agent, name)
	if err != nil {
		return SkillInfo{}, err
	}
	info := s.lens(v.Agent).describe(v, f)
	if s.inUse(v.Agent)(f.entry) != f.release {
		info.Status, info.Listed = removedStatus(), false
	}
	return info, nil
}

func removedStatus() Status {
	return Status{Rule: RuleRemoved, Reason: "no longer installed", Hint: "`kraal skill use` brings a version back"}
}

// PluginInfo is a plugin as one agent has it.
type PluginInfo struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Digest      string `json:"digest"`
	Source      string `json:"source"`
	Status
	Owner    string   `json:"owner,omitempty"`
	Template bool     `json:"template"` // a job can start from it
	Skills   []string `json:"skills"`
	Tools    []string `json:"tools,omitempty"`
	Agents   []string `json:"agents,omitempty"`
	Servers  []string `json:"mcp_servers,omitempty"`
}

func (l *lens) describePlugin(e *entry) PluginInfo {
	r := e.current(l.agent)
	info := PluginInfo{
		Name: r.Name, Description: r.Description, Digest: r.Digest, Source: r.Source, Status: l.pluginStatus(r),
		Owner: e.Owner, Template: r.Workflow != nil, Skills: []string{}, Servers: r.Servers,
	}
	if e.Removed {
		info.Status = removedStatus()
	}
	for _, k := range r.Skills {
		info.Skills = append(info.Skills, k.Name)
	}
	for _, t := range r.Tools {
		info.Tools = append(info.Tools, t.Name)
	}
	for _, role := range r.Roles {
		info.Agents = append(info.Agents, role.Agent)
	}
	return info
}

// Plugins lists an agent's plugins, on or off, by name.
func (s *State) Plugins(agent string) ([]PluginInfo, error) {
	if err := validateAudience(agent); err != nil {
		return nil, err
	}
	l, list := s.lens(agent), []PluginInfo{}
	for _, e := range s.shelf(agent) {
		if e.current(agent).Plugin {
			list = append(list, l.describePlugin(e))
		}
	}
	return list, nil
}

// Plugin describes one plugin, on or off, or even removed: the reply to a change.
func (s *State) Plugin(agent, name string) (PluginInfo, error) {
	f, err := s.findKnownPlugin(agent, name)
	if err != nil {
		return PluginInfo{}, err
	}
	return s.lens(agent).describePlugin(f.entry), nil
}
