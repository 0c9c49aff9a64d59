package library

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/workspace"
)

const (
	// MaxInlinePrompt is the longest prompt, in bytes, that an event holds itself.
	MaxInlinePrompt = 4 << 10
	maxCustomTools  = 256
)

// Prompt is an agent's role prompt: short text, or a file in a pack. Package
// load stores and reads either.
type Prompt struct {
	Text string         `json:"text,omitempty"`
	Pack workspace.Pack `json:"pack,omitzero"`
	Path string         `json:"path,omitempty"`
}

// Profile is what an operator has set on an agent. It goes before the agent's role.
type Profile struct {
	Model  string   `json:"model,omitempty"` // the name of a model profile
	Prompt Prompt   `json:"prompt,omitzero"`
	Tools  []string `json:"tools,omitempty"` // canonical, sorted
	Daily  Budget   `json:"daily,omitzero"`  // for all its jobs together
	Web    *Web     `json:"web,omitempty"`
}

// SetAgent changes an agent's profile. A nil field stays as it is; an empty
// one goes back to what the agent's role says.
type SetAgent struct {
	Agent       string   `json:"agent"`
	Model       *string  `json:"model,omitempty"`
	Prompt      *Prompt  `json:"prompt,omitempty"`
	Daily       *Budget  `json:"daily,omitempty"`
	AddTools    []string `json:"add_tools,omitempty"`
	RemoveTools []string `json:"remove_tools,omitempty"`
}

// Decide implements Command.
func (c SetAgent) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	if err := ValidateAgent(c.Agent); err != nil {
		return nil, err
	}
	was := s.settingsOf(c.Agent).Profile
	now := was
	if c.Model != nil {
		now.Model = *c.Model
	}
	if c.Prompt != nil {
		now.Prompt = *c.Prompt
	}
	if c.Daily != nil {
		now.Daily = *c.Daily
	}
	err := now.Daily.Validate()
	if err != nil {
		return nil, err
	}
	if now.Tools, err = c.tools(s, was.Tools); err != nil {
		return nil, err
	}
	switch {
	case len(now.Model) > maxName || len(now.Prompt.Text)+len(now.Prompt.Path) > MaxInlinePrompt || len(now.Tools) > maxCustomTools:
		return nil, problem.New(problem.TooLarge, "an agent may have a model name of %d bytes, an inline prompt of %d and %d added tools at most",
			maxName, MaxInlinePrompt, maxCustomTools).WithHint("`kraal agent set` stores a longer prompt as a file")
	case s.Settings[c.Agent] != nil && now.Model == was.Model && now.Prompt == was.Prompt && now.Daily == was.Daily && slices.Equal(now.Tools, was.Tools):
		return nil, nil
	}
	return []events.Payload{&AgentChanged{Agent: c.Agent, Profile: now}}, nil
}

func (c SetAgent) tools(s *State, tools []string) ([]string, error) {
	box := s.toolbox(c.Agent)
	for _, name := range c.RemoveTools {
		gone := slices.DeleteFunc(slices.Clone(tools), func(held string) bool { return held != name && bare(held) != name })
		if len(gone) == 0 {
			return nil, problem.New(problem.NotFound, "no tool %.130q was added to agent %s", name, c.Agent).
				WithHint("a tool that comes with a plugin or skill goes when that is disabled")
		}
		tools = minus(tools, gone)
	}
	for _, name := range c.AddTools {
		canonical, err := box.find(name)
		if err != nil {
			return nil, err
		}
		tools = union(tools, []string{canonical})
	}
	return tools, nil
}

// AgentInfo is an agent: its role, if a plugin defines one, under what an
// operator has set.
type AgentInfo struct {
	Name     string   `json:"name"`
	Nickname string   `json:"nickname,omitempty"`
	Plugin   string   `json:"plugin,omitempty"` // defines its role
	Model    string   `json:"model"`
	Skills   []string `json:"skills"`       // bound by its role
	Added    []string `json:"custom_tools"` // by an operator
	Daily    Budget   `json:"daily_budget,omitzero"`
	Web      *Web     `json:"web,omitempty"`
	Stored   Prompt   `json:"-"` // package load reads it
}

// AgentDetail is an agent with its prompt and all of its tools.
type AgentDetail struct {
	AgentInfo
	Prompt string     `json:"prompt"` // left for package load to fill
	Tools  []ToolInfo `json:"tools"`
}

// Profile describes an agent, cheaply enough to ask for each job. An agent
// exists once it is named, so there is an answer for any name.
func (s *State) Profile(agent string) AgentInfo {
	l := s.lens(agent)
	info := AgentInfo{Name: agent, Model: l.own.Model, Skills: []string{}, Added: append([]string{}, l.own.Tools...), Stored: l.own.Prompt}
	info.Daily, info.Web = l.own.Daily, l.own.Web
	if role := l.role; role != nil {
		info.Nickname, info.Plugin, info.Model = role.Nickname, l.roleFrom.Name, cmp.Or(info.Model, role.Model)
		info.Skills = append(info.Skills, role.Skills...)
		if role.Prompt != "" {
			info.Stored = cmp.Or(info.Stored, Prompt{Pack: l.roleFrom.Pack, Path: path.Join(l.roleFrom.Root, role.Prompt)})
		}
	}
	return info
}

// Agent describes an agent in full.
func (s *State) Agent(name string) (*AgentDetail, error) {
	if err := ValidateAgent(name); err != nil {
		return nil, err
	}
	tools, err := s.Tools(Viewer{Agent: name})
	return &AgentDetail{AgentInfo: s.Profile(name), Tools: tools}, err
}

// Agents lists, by name, the default agent, those that anything in the library
// names, and others, such as the owners of jobs.
func (s *State) Agents(others ...string) []AgentInfo {
	names := slices.Concat(others, []string{DefaultAgent}, slices.Collect(maps.Keys(s.Settings)))
	for agent := range s.definer {
		if s.lens(agent).role != nil {
			names = append(names, agent)
		}
	}
	for key := range s.taught {
		names = append(names, key.Agent)
	}
	for owner, owned := range s.Packages {
		names = append(names, owner)
		for _, e := range owned {
			names = slices.AppendSeq(names, maps.Keys(e.Pins))
			for _, g := range e.Grants {
				names = append(names, g.Agent)
			}
		}
	}
	var list []AgentInfo
	for _, name := range union(names, nil) {
		if name != "" {
			list = append(list, s.Profile(name))
		}
	}
	return list
}
