package api

import (
	"time"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
)

// The operations that the console needs beyond the others.
var (
	// MakeLink lets one browser sign in to the server's console as the caller.
	MakeLink     = Op[None, SignIn]{"console.link", Readers}
	ShowActivity = Op[None, Activity]{"job.activity", Auditors}
	ShowSwitches = Op[AgentName, library.Switches]{"library.switches", Readers}
	// ExamineSkill is ViewSkill for an operator, whether or not the skill is on.
	ExamineSkill = Op[Named, Examined]{"skill.examine", Auditors}
	// ViewTool gives the description and the schema of one of an agent's tools.
	ViewTool = Op[Named, *load.ToolSpec]{"tool.view", Readers}
)

// SignIn is a link that works once. URL is empty if the server has no HTTP front.
type SignIn struct {
	URL     string    `json:"url"`
	Expires time.Time `json:"expires,omitzero"`
}

// Activity is how many jobs have each status, and how the last hour went.
type Activity struct {
	Totals  map[Status]int `json:"totals"`
	Minutes []Minute       `json:"minutes"` // oldest first; fewer than 60 if the rest is not known
}

// Minute counts the jobs that ended in one minute, and those unfinished at its end.
// The oldest starts within its minute if no more is known.
type Minute struct {
	Start      time.Time `json:"start"`
	Ended      int       `json:"ended"`
	Failed     int       `json:"failed"` // of those that ended
	Unfinished int       `json:"unfinished"`
}

// Examined is a skill, and what its files ask to be granted.
type Examined struct {
	*load.View
	Requested library.Access `json:"requested"`
}
