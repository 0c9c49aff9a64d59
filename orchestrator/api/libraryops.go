package api

import (
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
)

// The operations on the library. Its package defines their requests and replies.
var (
	PlanInstall   = Op[library.Install, []library.Prospect]{"library.plan", Admins}
	Install       = Op[library.Install, None]{"library.install", Admins}
	RemovePackage = Op[library.Remove, library.Remove]{"library.remove", Admins}

	ListSkills   = Op[library.ListSkills, []library.SkillInfo]{"skill.list", Readers}
	SearchSkills = Op[library.SearchSkills, []library.Hit]{"skill.search", Readers}
	ViewSkill    = Op[library.ViewSkill, *load.View]{"skill.view", Readers}
	ShowCatalog  = Op[CatalogRequest, library.Catalog]{"skill.catalog", Readers}
	ListVersions = Op[Named, []library.VersionInfo]{"skill.versions", Readers}
	SwitchSkill  = Op[library.SwitchSkill, library.SkillInfo]{"skill.switch", Admins}
	UseVersion   = Op[library.Use, []library.VersionInfo]{"skill.use", Admins}
	BlockVersion = Op[library.Block, []library.VersionInfo]{"skill.block", Admins}
	GrantSkill   = Op[library.Grant, library.SkillInfo]{"skill.grant", Admins}
	RevokeSkill  = Op[library.Revoke, library.SkillInfo]{"skill.revoke", Admins}

	ListPlugins  = Op[AgentName, []library.PluginInfo]{"plugin.list", Readers}
	ViewPlugin   = Op[Named, library.PluginInfo]{"plugin.view", Readers}
	SwitchPlugin = Op[library.SwitchPlugin, library.PluginInfo]{"plugin.switch", Admins}

	ListLessons  = Op[Named, []library.Lesson]{"lesson.list", Readers}
	AddLesson    = Op[library.AddLesson, library.Lesson]{"lesson.add", Admins}
	RetireLesson = Op[library.RetireLesson, library.Lesson]{"lesson.retire", Admins}

	ListAgents = Op[None, []library.AgentInfo]{"agent.list", Auditors}
	ShowAgent  = Op[AgentName, *library.AgentDetail]{"agent.show", Readers}
	SetAgent   = Op[library.SetAgent, *library.AgentDetail]{"agent.set", Admins}
)

// Named is a skill or plugin as one agent has it.
type Named struct {
	Agent string `json:"agent,omitempty"`
	Name  string `json:"name,omitempty"`
}

// CatalogRequest asks for a catalog of at most Budget characters.
type CatalogRequest struct {
	library.Viewer
	Budget int `json:"budget,omitempty"`
}
