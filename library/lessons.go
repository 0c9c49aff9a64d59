package library

import (
	"cmp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

const (
	maxLessonText  = 2000 // characters
	maxLiveLessons = 100  // for one agent and skill
	maxLessonID    = 64
)

// Why a lesson is retired.
const (
	HumanRevoked = "human_revoked"
	Obsolete     = "obsolete"
	Lapsed       = "lapsed"
)

// Lesson is a dated note for one agent on one skill. Its text never changes.
type Lesson struct {
	ID          string     `json:"id"`
	Skill       string     `json:"skill"`
	Agent       string     `json:"agent"`
	Text        string     `json:"text"`
	Author      string     `json:"author"`
	Added       time.Time  `json:"added"`
	Evidence    []string   `json:"evidence"`         // job ids; a person's lesson needs none
	ReviewAfter *time.Time `json:"review_after"`     // a person's lesson has no review date
	Round       string     `json:"round,omitempty"`  // the job that learned it
	Digest      string     `json:"digest,omitempty"` // of the skill, when it was learned or last renewed

	RetiredReason string    `json:"retired_reason"` // empty while it is live
	Retired       time.Time `json:"retired,omitzero"`
}

// AddLesson records a person's lesson.
type AddLesson struct {
	ID    string `json:"id"`              // made by the caller, since Decide is pure
	Agent string `json:"agent,omitempty"` // DefaultAgent if empty: no lesson is for everyone
	Skill string `json:"skill"`
	Text  string `json:"text"`
}

// Decide implements Command.
func (c AddLesson) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	agent, text := cmp.Or(c.Agent, DefaultAgent), strings.TrimSpace(c.Text)
	f, err := s.findSkill(agent, c.Skill)
	if err != nil {
		return nil, err
	}
	switch same := s.lessons[c.ID]; {
	case c.ID == "" || len(c.ID) > maxLessonID:
		return nil, invalid("a lesson needs an id of at most %d bytes", maxLessonID)
	case same != nil && same.Agent == agent && same.Skill == f.skill.Name && same.Text == text:
		return nil, nil
	case same != nil:
		return nil, problem.New(problem.Conflict, "lesson %s exists, and a lesson never changes", c.ID).
			WithHint("retire it and add another")
	case text == "":
		return nil, invalid("the lesson has no text").WithHint("say what the agent should do differently")
	case utf8.RuneCountInString(text) > maxLessonText:
		return nil, problem.New(problem.TooLarge, "a lesson may have %d characters at most", maxLessonText).
			WithHint("put longer guidance in the skill itself")
	case len(s.liveLessons(agent, f.skill.Name)) >= maxLiveLessons:
		return nil, problem.New(problem.TooLarge, "agent %s already has %d lessons on %q", agent, maxLiveLessons, f.skill.Name).
			WithHint("retire some, or move them into the skill itself")
	}
	return []events.Payload{&LessonAdded{ID: c.ID, Agent: agent, Skill: f.skill.Name, Text: text}}, nil
}

// RetireLesson takes a lesson out of the next view. It stays in the history.
type RetireLesson struct {
	Agent string `json:"agent,omitempty"` // if set, the lesson must be this agent's
	ID    string `json:"id"`              // or any unique suffix
	As    string `json:"as,omitempty"`    // HumanRevoked if empty
}

// Decide implements Command.
func (c RetireLesson) Decide(s *State, _ time.Time) ([]events.Payload, error) {
	reason := cmp.Or(c.As, HumanRevoked)
	if !slices.Contains([]string{HumanRevoked, Obsolete, Lapsed}, reason) {
		return nil, invalid("a lesson cannot be retired as %.40q", reason).WithHint("use %s, %s or %s", HumanRevoked, Obsolete, Lapsed)
	}
	lesson, err := s.Lesson(c.Agent, c.ID)
	if err != nil || lesson.RetiredReason != "" {
		return nil, err
	}
	return []events.Payload{&LessonRetired{ID: lesson.ID, Reason: reason}}, nil
}

func (s *State) addLesson(data *LessonAdded, event events.Event) {
	lesson := &Lesson{
		ID: data.ID, Skill: data.Skill, Agent: data.Agent, Text: data.Text,
		Author: event.Actor, Added: event.Time, Evidence: append([]string{}, data.Evidence...),
		ReviewAfter: data.ReviewAfter, Round: data.Round, Digest: data.Digest,
	}
	if lesson.Round != "" {
		lesson.Author = "dreaming"
	}
	s.History = append(s.History, lesson)
	s.indexLesson(lesson)
}

func (s *State) indexLesson(lesson *Lesson) {
	key := SkillSwitch{Skill: lesson.Skill, Agent: lesson.Agent}
	s.lessons[lesson.ID] = lesson
	s.taught[key] = append(s.taught[key], lesson)
}

func (s *State) retireLesson(data *LessonRetired, now time.Time) bool {
	lesson := s.lessons[data.ID]
	if lesson != nil {
		lesson.RetiredReason, lesson.Retired = data.Reason, now
	}
	return lesson != nil
}

// liveLessons returns people's lessons, and then the learned ones.
func (s *State) liveLessons(agent, skill string) []Lesson {
	live, learned := []Lesson{}, []Lesson{}
	for _, lesson := range s.taught[SkillSwitch{Skill: skill, Agent: agent}] {
		if lesson.RetiredReason == "" && lesson.Round == "" {
			live = append(live, *lesson)
		} else if lesson.RetiredReason == "" {
			learned = append(learned, *lesson)
		}
	}
	return append(live, learned...)
}

// Lesson finds one of an agent's lessons, or anyone's, by its id or a unique
// suffix of it.
func (s *State) Lesson(agent, id string) (Lesson, error) {
	mine := func(lesson *Lesson) bool { return agent == "" || lesson.Agent == agent }
	if lesson := s.lessons[id]; lesson != nil && mine(lesson) {
		return *lesson, nil
	}
	var ids []string
	for _, lesson := range s.History {
		if id != "" && mine(lesson) && strings.HasSuffix(lesson.ID, id) {
			ids = append(ids, lesson.ID)
		}
	}
	switch len(ids) {
	case 0:
		return Lesson{}, problem.New(problem.NotFound, "there is no lesson %.64q", id).WithHint("`kraal lesson list` shows the ids")
	case 1:
		return *s.lessons[ids[0]], nil
	}
	return Lesson{}, problem.New(problem.Ambiguous, "lesson %q could be %s", id, choices(ids)).WithHint("give more of the id")
}

// Lessons lists the lessons of one agent or all, on one skill or (for "") all,
// oldest first, the retired ones too.
func (s *State) Lessons(agent, skill string) ([]Lesson, error) {
	if err := validateAudience(agent); err != nil {
		return nil, err
	}
	if skill != "" {
		f, err := s.findKnownSkill(agent, skill)
		if err != nil {
			return nil, err
		}
		skill = f.skill.Name
	}
	list := []Lesson{}
	for _, lesson := range s.History {
		if (agent == "" || lesson.Agent == agent) && (skill == "" || lesson.Skill == skill) {
			list = append(list, *lesson)
		}
	}
	return list, nil
}
