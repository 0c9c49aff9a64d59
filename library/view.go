package library

// ViewSkill asks for a skill's instructions, or for one of its files.
type ViewSkill struct {
	Viewer
	Name   string `json:"name"`
	File   string `json:"file,omitempty"`   // for package load, which reads it
	Pinned string `json:"pinned,omitempty"` // from a job: the digest that it first used
}

// View is the state's part of a skill's view. Package load adds the content.
type View struct {
	SkillInfo
	// Route is set, and nothing below it, when the main agent asks for a
	// skill that loads only in a job.
	Route   *Route   `json:"route,omitempty"`
	Lessons []Lesson `json:"lessons"` // the live ones, oldest first
	Tools   []string `json:"tools,omitempty"`
	Version *Version `json:"-"`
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
	view := &View{SkillInfo: s.lens(q.Agent).describe(q.Viewer, f), Lessons: []Lesson{}}
	switch {
	case !view.Enabled:
		return nil, view.refusal("skill", view.Name)
	case q.loads(f.skill):
		view.Lessons = s.liveLessons(q.Agent, view.Name)
		view.Tools, view.Version = f.skill.Tools, f.release.Version(f.skill)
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
