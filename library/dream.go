package library

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/kraal/kraal/events"
)

const (
	// ReviewPeriod is how long a learned lesson stands before its review, and
	// then again how long it may wait for one.
	ReviewPeriod = 7 * 24 * time.Hour
	// maxLearnedText is about 100 tokens, in bytes.
	maxLearnedText = 400
	maxNewPerRound = 2
	maxLiveLearned = 10
)

// Renew is the verdict that a lesson still holds. The others are Lapsed and Obsolete.
const Renew = "renew"

// Evidence is a job from which something may be learned.
type Evidence struct {
	Job    string    `json:"job"`
	Ended  time.Time `json:"ended"`
	Skills []string  `json:"skills"`
	Human  bool      `json:"human,omitempty"` // a person wrote to it as it ran
}

// Reflection is what a round of dreaming proposes.
type Reflection struct {
	Lessons []Proposal `json:"lessons,omitempty"`
	Reviews []Review   `json:"reviews,omitempty"`
}

// Proposal is a lesson that has not passed the gates yet.
type Proposal struct {
	Skill    string   `json:"skill"`
	Text     string   `json:"text"`
	Evidence []string `json:"evidence"` // jobs' ids
}

// Review is the verdict on a lesson that is due.
type Review struct {
	Lesson  string `json:"lesson"`
	Verdict string `json:"verdict"`
}

// Learn records what of a reflection passes the gates. Deciding it twice
// changes nothing.
type Learn struct {
	Agent    string
	Round    string // the job that reflected
	Evidence []Evidence
	Reflection
}

// Decide implements Command.
func (c Learn) Decide(s *State, now time.Time) ([]events.Payload, error) {
	payloads, _ := c.Judge(s, now)
	return payloads, nil
}

// Judge returns the events, and why each other part of the reflection is dropped.
func (c Learn) Judge(s *State, now time.Time) (payloads []events.Payload, dropped []string) {
	review, due := now.Add(ReviewPeriod), s.Due(c.Agent, now)
	for _, r := range c.Reviews {
		i := slices.IndexFunc(due, func(l Lesson) bool { return l.ID == r.Lesson })
		switch {
		case i >= 0 && r.Verdict == Renew:
			payloads = append(payloads, &LessonRenewed{ID: r.Lesson, ReviewAfter: review, Digest: s.skillDigest(c.Agent, due[i].Skill)})
		case i >= 0 && (r.Verdict == Lapsed || r.Verdict == Obsolete):
			payloads = append(payloads, &LessonRetired{ID: r.Lesson, Reason: r.Verdict})
		default:
			dropped = append(dropped, fmt.Sprintf("the verdict %.20q on %.64q: it is no verdict, or the lesson is not due", r.Verdict, r.Lesson))
			continue
		}
		due = slices.Delete(due, i, i+1)
	}
	var added []*Lesson
	for _, p := range c.Lessons {
		lesson, why := c.gate(s, p, added)
		if why != "" {
			dropped = append(dropped, fmt.Sprintf("%.60q: %s", p.Text, why))
			continue
		}
		added = append(added, lesson)
		payloads = append(payloads, &LessonAdded{
			ID: lesson.ID, Agent: c.Agent, Skill: lesson.Skill, Text: lesson.Text,
			Round: c.Round, Evidence: lesson.Evidence, ReviewAfter: &review, Digest: s.skillDigest(c.Agent, lesson.Skill),
		})
	}
	return payloads, dropped
}

// gate returns a proposal as a lesson, or the gate that stops it.
func (c Learn) gate(s *State, p Proposal, added []*Lesson) (lesson *Lesson, why string) {
	f, err := s.findSkill(c.Agent, p.Skill)
	if err != nil {
		return nil, "there is no such skill"
	}
	lesson = &Lesson{Skill: f.skill.Name, Text: strings.Join(strings.Fields(p.Text), " "), Round: c.Round}
	sum := sha256.Sum256([]byte(c.Round + lesson.Skill + lesson.Text))
	lesson.ID = hex.EncodeToString(sum[:16])
	var human bool
	var newest time.Time
	for _, e := range c.Evidence { // oldest first
		if slices.Contains(p.Evidence, e.Job) && slices.Contains(e.Skills, lesson.Skill) {
			lesson.Evidence, human, newest = append(lesson.Evidence, e.Job), human || e.Human, e.Ended
		}
	}
	switch {
	case gist(lesson.Text) == "" || len(lesson.Text) > maxLearnedText:
		return nil, "it is empty or too long"
	case regexp.MustCompile(`://|\w\.[A-Za-z]{2,}/`).MatchString(lesson.Text):
		return nil, "it holds a URL"
	case len(lesson.Evidence) < 2 && !human:
		return nil, "it needs two jobs that used the skill, or one that a person wrote to"
	}
	var fresh, live int
	for _, other := range slices.Concat(s.taught[SkillSwitch{Skill: lesson.Skill, Agent: c.Agent}], added) {
		switch same := gist(other.Text) == gist(lesson.Text); {
		case other.Skill != lesson.Skill:
			continue
		case same && other.RetiredReason == HumanRevoked:
			return nil, "an operator revoked it"
		case same && (other.RetiredReason == "" || other.ID == lesson.ID):
			return nil, "it is a duplicate"
		case same && !newest.After(other.Retired):
			return nil, "it was retired, and nothing has happened since"
		}
		if other.Round == c.Round {
			fresh++
		}
		if other.Round != "" && other.RetiredReason == "" {
			live++
		}
	}
	if fresh >= maxNewPerRound || live >= maxLiveLearned {
		return nil, fmt.Sprintf("a skill gains %d lessons in a round, and keeps %d", maxNewPerRound, maxLiveLearned)
	}
	return lesson, ""
}

// gist is text without its case, spacing and punctuation.
func gist(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsNumber(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, text)
}

// skillDigest changes when the agent's version of the skill does.
func (s *State) skillDigest(agent, skill string) string {
	f, err := s.findSkill(agent, skill)
	if err != nil {
		return ""
	}
	return cmp.Or(f.skill.Content, f.release.Digest)
}

// Due lists an agent's learned lessons that have reached their review date, or
// whose skill has changed.
func (s *State) Due(agent string, now time.Time) (due []Lesson) {
	for _, l := range s.History {
		if l.Agent == agent && l.ReviewAfter != nil && l.RetiredReason == "" && (!now.Before(*l.ReviewAfter) || l.Digest != s.skillDigest(agent, l.Skill)) {
			due = append(due, *l)
		}
	}
	return due
}

// Lapse retires the learned lessons that no review renewed in time.
type Lapse struct{}

// Decide implements Command.
func (Lapse) Decide(s *State, now time.Time) (payloads []events.Payload, _ error) {
	const perFrame = 1000
	for _, l := range s.History {
		if l.ReviewAfter != nil && l.RetiredReason == "" && now.Sub(*l.ReviewAfter) >= ReviewPeriod && len(payloads) < perFrame {
			payloads = append(payloads, &LessonRetired{ID: l.ID, Reason: Lapsed})
		}
	}
	return payloads, nil
}

func (s *State) renewLesson(data *LessonRenewed) bool {
	lesson := s.lessons[data.ID]
	if lesson != nil {
		lesson.ReviewAfter, lesson.Digest = &data.ReviewAfter, data.Digest
	}
	return lesson != nil
}
