package library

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
		for name, on := range set {
			if all[name] = Disable; on {
				all[name] = Enable
			}
		}
		return all
	}
	own := s.settingsOf(agent)
	return Switches{positions(own.Skills), positions(own.Plugins)}, validateAudience(agent)
}

// Examine is View for an operator, who must be able to read a skill that is off
// before turning it on. It gives no lessons.
func (s *State) Examine(agent, name string) (*View, error) {
	info, err := s.Skill(Viewer{Agent: agent}, name)
	if err != nil {
		return nil, err
	}
	f, err := s.findKnownSkill(agent, name)
	if err != nil {
		return nil, err
	}
	return &View{SkillInfo: info, Lessons: []Lesson{}, Tools: f.skill.Tools, Version: f.release.Version(f.skill)}, nil
}
