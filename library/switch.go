package library

import (
	"time"

	"github.com/kraal/kraal/events"
)

// Position is what a switch is set to.
type Position string

// The positions. Inherit removes the setting, so that the next rule decides.
const (
	Enable  Position = "enable"
	Disable Position = "disable"
	Inherit Position = "inherit"
)

// switches holds the skills or plugins that have been enabled or disabled.
type switches map[string]bool

func (sw *switches) set(name string, on bool) {
	if *sw == nil {
		*sw = switches{}
	}
	(*sw)[name] = on
}

func (sw switches) position(name string) Position {
	switch on, set := sw[name]; {
	case !set:
		return Inherit
	case on:
		return Enable
	}
	return Disable
}

func (p Position) validate() error {
	if p != Enable && p != Disable && p != Inherit {
		return invalid("unknown switch position %.40q", p).WithHint("use enable, disable or inherit")
	}
	return nil
}

// SwitchSkill sets a skill's global default, or an agent's override.
type SwitchSkill struct {
	Agent string   `json:"agent,omitempty"`
	Name  string   `json:"name"`
	To    Position `json:"to"`
}

// Decide implements Command. A skill that was removed can still be switched,
// since a job that has used it goes on using it.
func (c SwitchSkill) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	if err := c.To.validate(); err != nil {
		return nil, err
	}
	f, err := s.findKnownSkill(c.Agent, c.Name)
	if err != nil {
		return nil, err
	}
	return s.switchEvents(false, f.skill.Name, c.Agent, c.To), nil
}

// SwitchPlugin sets a plugin's global default, or an agent's override. The
// settings of its skills stay as they are.
type SwitchPlugin SwitchSkill

// Decide implements Command.
func (c SwitchPlugin) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	if err := c.To.validate(); err != nil {
		return nil, err
	}
	if _, err := s.findKnownPlugin(c.Agent, c.Name); err != nil {
		return nil, err
	}
	return s.switchEvents(true, c.Name, c.Agent, c.To), nil
}

func (s *State) switchEvents(plugin bool, name, agent string, to Position) []events.Payload {
	current := s.settingsOf(agent).Skills
	moves := map[Position]events.Payload{
		Enable: &SkillEnabled{name, agent}, Disable: &SkillDisabled{name, agent}, Inherit: &SkillInherited{name, agent},
	}
	if plugin {
		current = s.settingsOf(agent).Plugins
		moves = map[Position]events.Payload{
			Enable: &PluginEnabled{name, agent}, Disable: &PluginDisabled{name, agent}, Inherit: &PluginInherited{name, agent},
		}
	}
	if current.position(name) == to {
		return nil
	}
	return []events.Payload{moves[to]}
}

// Switches are the settings of one agent, or the global ones. A name that is
// absent inherits. A Status may not show them, since a stronger rule can decide it.
type Switches struct {
	Skills  map[string]Position `json:"skills"`
	Plugins map[string]Position `json:"plugins"`
}

// Switches returns what an operator has switched for an agent, or for everyone.
func (s *State) Switches(agent string) (Switches, error) {
	positions := func(set switches) map[string]Position {
		all := make(map[string]Position, len(set))
		for name := range set {
			all[name] = set.position(name)
		}
		return all
	}
	own := s.settingsOf(agent)
	return Switches{positions(own.Skills), positions(own.Plugins)}, validateAudience(agent)
}
