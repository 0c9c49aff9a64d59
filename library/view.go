package library

import "path"

// ViewSkill asks for a skill's instructions, or for one of its files.
type ViewSkill struct {
	Viewer
	Name   string `json:"name"`
	File   string `json:"file,omitempty"`   // a path from the skill's folder
	Pinned string `json:"pinned,omitempty"` // from a job: the digest that it first used
}

// View is the state's part of a skill's view. Package load adds the content.
type View struct {
	SkillInfo
	// Route is set, and nothing below it, when the main agent asks for a
	// skill that loads only in a job.
	Route   *Route   `json:"route,omitempty"`
	Lessons []Lesson `json:"lessons"` // the live ones, people's first
	Tools   []string `json:"tools,omitempty"`
	Version *Version `json:"-"`
	File    string   `json:"file,omitempty"` // the one that was asked for

	closed map[string]string // by folder, the package's skills: "" for one that loads here, or else its name
}

// Closed names the skill, if any, that holds a file of the package and does
// not load for this viewer. One skill's view is no way into another that is off.
func (v *View) Closed(file string) string {
	for dir := file; ; dir = path.Dir(dir) {
		if name, isSkill := v.closed[dir]; isSkill || dir == path.Dir(dir) {
			return name
		}
	}
}

// Route tells the main agent to create a job instead of loading a skill.
type Route struct {
	Action   string `json:"action"` // always "create_job"
	Skill    string `json:"skill"`
	Template string `json:"template,omitempty"` // its plugin, if that has one
	Message  string `json:"message"`
}

// View decides what the viewer gets of a skill: its content, a route, or a
// refusal that says which rule decided.
func (s *State) View(q ViewSkill) (*View, error) {
	if err := q.validate(); err != nil {
		return nil, err
	}
	f, err := s.findPinned(q.Agent, q.Name, q.Pinned)
	if err != nil {
		return nil, err
	}
	l := s.lens(q.Agent)
	view := &View{SkillInfo: l.describe(q.Viewer, f), Lessons: []Lesson{}, File: q.File}
	switch {
	case !view.Enabled:
		return nil, view.refusal("skill", view.Name)
	case q.loads(f.skill):
		view.Lessons = s.liveLessons(q.Agent, view.Name)
		view.Tools, view.Version = f.skill.Tools, f.release.Version(f.skill)
		if q.File != "" {
			view.closed = l.closed(q.Viewer, f.release)
		}
	case q.Surface == Job:
		return nil, mainOnly(f.skill)
	default:
		view.Route = &Route{
			Action: "create_job", Skill: view.Name,
			Message: "Skill " + view.Name + " loads only in a background job. Create a job, and name the skill in its task.",
		}
		if f.release.Workflow != nil {
			view.Route.Template = f.release.Name
		}
	}
	return view, nil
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

func (l *lens) closed(v Viewer, r *release) map[string]string {
	closed := map[string]string{}
	for i, k := range r.Skills {
		if closed[k.Dir] = ""; !v.loads(&k) || !l.skillStatus(r, &r.Skills[i]).Enabled {
			closed[k.Dir] = k.Name
		}
	}
	return closed
}
