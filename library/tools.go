package library

import (
	"path"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

// ToolInfo is a tool that an agent has.
type ToolInfo struct {
	Name       string `json:"name"`
	Permission string `json:"permission"` // "ask" or "allow"
	Scope      Scope  `json:"scope"`
	Reason     string `json:"reason"`
	// Skills, if any, are the only reason that the agent has the tool: offer
	// it to a model once that has viewed one of them.
	Skills []string `json:"skills,omitempty"`
	// Version holds the tool's files, with Dir its own folder, and Script is
	// the file there to run.
	Version *Version `json:"version"`
	Script  string   `json:"script"`
	// Holder is the skill, if any, in whose folder it lies, and whose grants it has.
	Holder string `json:"holder,omitempty"`
}

// toolbox is every tool in an agent's packages, whether or not it may use them.
type toolbox struct {
	tools  []heldTool
	called map[string][]string // canonical names, by bare and by canonical name
}

type heldTool struct {
	*Tool
	release *release
}

func (s *State) toolbox(agent string) toolbox {
	box := toolbox{called: map[string][]string{}}
	for _, e := range s.shelf(agent) {
		r := e.current(agent)
		for i, t := range r.Tools {
			box.tools = append(box.tools, heldTool{&r.Tools[i], r})
			box.called[t.Name] = []string{t.Name}
			box.called[bare(t.Name)] = append(box.called[bare(t.Name)], t.Name)
		}
	}
	return box
}

// canonical gives the tool that name stands for, or "" for none or several.
func (box toolbox) canonical(name string) string {
	if names := box.called[name]; len(names) == 1 {
		return names[0]
	}
	return ""
}

// find is canonical for a name that an operator typed.
func (box toolbox) find(name string) (string, error) {
	switch names := box.called[name]; {
	case len(names) == 1:
		return names[0], nil
	case len(names) > 1:
		return "", problem.New(problem.Ambiguous, "tool %q could be %s", name, choices(names)).
			WithHint("name it with its package, as in %s", names[0])
	}
	var names []string
	for _, t := range box.tools {
		names = append(names, t.Name, bare(t.Name))
	}
	err := problem.New(problem.NotFound, "there is no tool %.130q", name)
	if near := userfile.Suggest(name, names); near != "" {
		return "", err.WithHint("did you mean %q?", near)
	}
	return "", err.WithHint("`kraal plugin list --json` shows each plugin's tools")
}

// Tools lists the tools that the viewer may call now. A tool needs its plugin
// on, and its skill too if it lies in one's folder.
func (s *State) Tools(v Viewer) ([]ToolInfo, error) {
	if err := v.validate(); err != nil {
		return nil, err
	}
	l, box, list := s.lens(v.Agent), s.toolbox(v.Agent), []ToolInfo{}
	usable := func(r *release, k *Skill) bool { return v.loads(k) && l.skillStatus(r, k).Enabled }
	binders := map[string][]string{}
	for f := range s.skillsOf(v.Agent) {
		if len(f.skill.Tools) > 0 && usable(f.release, f.skill) {
			for _, name := range f.skill.Tools {
				binders[box.canonical(name)] = append(binders[box.canonical(name)], f.skill.Name)
			}
		}
	}
	for _, t := range box.tools {
		r := t.release
		if r.Plugin && !l.pluginStatus(r).Enabled || t.Skill != "" && !usable(r, r.skill(t.Skill)) {
			continue
		}
		info := ToolInfo{Name: t.Name, Permission: "ask", Scope: t.Scope, Script: t.Script, Holder: t.Skill,
			Version: r.Version(&Skill{Name: t.Name, Dir: t.Dir})}
		if t.Allow {
			info.Permission = "allow"
		}
		switch {
		case slices.Contains(l.own.Tools, t.Name):
			info.Reason = "added by an operator"
		case t.Scope == General:
			info.Reason = "every agent has it"
		case t.Scope != Specified:
			continue
		case l.role != nil && slices.ContainsFunc(l.role.Tools, func(name string) bool { return box.canonical(name) == t.Name }):
			info.Reason = "bound by the agent's role"
		case len(binders[t.Name]) > 0:
			info.Reason, info.Skills = "bound by a skill", binders[t.Name]
		default:
			continue
		}
		list = append(list, info)
	}
	return list, nil
}

// AdmitTool returns the version of a tool, by its canonical name, that the
// agent's jobs may call now.
func (s *State) AdmitTool(agent, name string) (*Version, error) {
	tools, err := s.Tools(Viewer{Agent: agent, Surface: Job})
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(tools, func(t ToolInfo) bool { return t.Name == name })
	if i < 0 {
		return nil, problem.New(problem.Disabled, "the agent %s does not have the tool %.130q", agent, name).WithHint("`kraal agent show` lists its tools")
	}
	return tools[i].Version, nil
}

// IsTool reports whether a file of a skill lies in the folder of one of its
// package's tools. Run as a script, it would get round the tool's approval.
func (s *State) IsTool(agent string, skill *Version, file string) bool {
	f, err := s.findPinned(agent, skill.Name, skill.Digest)
	file = strings.ToLower(path.Join(skill.Dir, file)) // as some file systems compare names
	return err == nil && slices.ContainsFunc(f.release.Tools, func(t Tool) bool { return strings.HasPrefix(file, strings.ToLower(t.Dir)+"/") })
}
