package library

import (
	"time"

	"github.com/kraal/kraal/events"
)

// Payloads returns a zero value of each event type of the library family.
func Payloads() []events.Payload {
	return []events.Payload{
		&PackageStaged{}, &PackageInstalled{}, &PackageRemoved{},
		&SkillEnabled{}, &SkillDisabled{}, &SkillInherited{},
		&PluginEnabled{}, &PluginDisabled{}, &PluginInherited{},
		&SkillPinned{}, &SkillBlocked{}, &SkillUnblocked{},
		&SkillGranted{}, &SkillRevoked{},
		&LessonAdded{}, &LessonRenewed{}, &LessonRetired{},
		&AgentChanged{},
	}
}

// PackageStaged holds some of the skills of a plugin too large for one event.
// They take effect with the PackageInstalled that follows.
type PackageStaged struct {
	Owner  string  `json:"owner,omitempty"`
	Name   string  `json:"name"`
	Digest string  `json:"digest"`
	Offset int     `json:"offset"` // how many skills come before these
	Skills []Skill `json:"skills"`
}

// PackageInstalled makes a version a package's newest. For a version that was
// installed before, it has only the name, source and digest.
type PackageInstalled struct {
	Owner string `json:"owner,omitempty"` // the one agent that has it
	Package
	Staged int `json:"staged,omitempty"` // how many staged skills come before Skills
}

// PackageRemoved takes a package from everything but the jobs that have used it.
type PackageRemoved struct {
	Owner string `json:"owner,omitempty"`
	Name  string `json:"name"`
}

// SkillSwitch names a skill's global default, or an agent's override of it.
type SkillSwitch struct {
	Skill string `json:"skill"`
	Agent string `json:"agent,omitempty"`
}

// PluginSwitch names a plugin's global default, or an agent's override of it.
type PluginSwitch struct {
	Plugin string `json:"plugin"`
	Agent  string `json:"agent,omitempty"`
}

type (
	// SkillEnabled turns a skill's switch on.
	SkillEnabled SkillSwitch
	// SkillDisabled turns a skill's switch off.
	SkillDisabled SkillSwitch
	// SkillInherited removes a skill's switch.
	SkillInherited SkillSwitch
	// PluginEnabled turns a plugin's switch on.
	PluginEnabled PluginSwitch
	// PluginDisabled turns a plugin's switch off.
	PluginDisabled PluginSwitch
	// PluginInherited removes a plugin's switch.
	PluginInherited PluginSwitch
)

// SkillPinned holds an agent, or everyone, to one version of a package.
type SkillPinned struct {
	Owner   string `json:"owner,omitempty"`
	Package string `json:"package"`
	Agent   string `json:"agent,omitempty"`
	Digest  string `json:"digest,omitempty"` // empty removes the pin
}

// SkillBlocked bars one version of a skill, or of a whole plugin.
type SkillBlocked struct {
	Skill  string `json:"skill"` // a skill's canonical name, or a plugin's name
	Digest string `json:"digest"`
}

// SkillUnblocked undoes a SkillBlocked.
type SkillUnblocked SkillBlocked

// SkillGranted opens hosts and secrets to the versions of a skill from one source.
type SkillGranted struct {
	Owner  string `json:"owner,omitempty"`
	Skill  string `json:"skill"`
	Source string `json:"source"`
	Agent  string `json:"agent,omitempty"`
	Access
}

// SkillRevoked takes hosts and secrets back from one agent, or from all.
type SkillRevoked struct {
	Owner string `json:"owner,omitempty"`
	Skill string `json:"skill"`
	Agent string `json:"agent,omitempty"`
	Access
}

// LessonAdded records a lesson. Its author is the event's actor.
type LessonAdded struct {
	ID    string `json:"id"`
	Agent string `json:"agent"`
	Skill string `json:"skill"`
	Text  string `json:"text"`

	// A learned lesson has these too, as in Lesson.
	Round       string     `json:"round,omitempty"`
	Evidence    []string   `json:"evidence,omitempty"`
	ReviewAfter *time.Time `json:"review_after,omitempty"`
	Digest      string     `json:"digest,omitempty"`
}

// LessonRenewed records that a learned lesson still holds.
type LessonRenewed struct {
	ID          string    `json:"id"`
	ReviewAfter time.Time `json:"review_after"`
	Digest      string    `json:"digest"`
}

// LessonRetired takes a lesson out of the skill's view.
type LessonRetired struct {
	ID     string `json:"id"`
	Reason string `json:"retired_reason"`
}

// AgentChanged replaces all that an operator has set on an agent's profile.
type AgentChanged struct {
	Agent string `json:"agent"`
	Profile
}

func (*PackageStaged) EventType() string    { return "package.staged" }
func (*PackageInstalled) EventType() string { return "package.installed" }
func (*PackageRemoved) EventType() string   { return "package.removed" }
func (*SkillEnabled) EventType() string     { return "skill.enabled" }
func (*SkillDisabled) EventType() string    { return "skill.disabled" }
func (*SkillInherited) EventType() string   { return "skill.inherited" }
func (*PluginEnabled) EventType() string    { return "plugin.enabled" }
func (*PluginDisabled) EventType() string   { return "plugin.disabled" }
func (*PluginInherited) EventType() string  { return "plugin.inherited" }
func (*SkillPinned) EventType() string      { return "skill.pinned" }
func (*SkillBlocked) EventType() string     { return "skill.blocked" }
func (*SkillUnblocked) EventType() string   { return "skill.unblocked" }
func (*SkillGranted) EventType() string     { return "skill.granted" }
func (*SkillRevoked) EventType() string     { return "skill.revoked" }
func (*LessonAdded) EventType() string      { return "lesson.added" }
func (*LessonRenewed) EventType() string    { return "lesson.renewed" }
func (*LessonRetired) EventType() string    { return "lesson.retired" }
func (*AgentChanged) EventType() string     { return "agent.changed" }
