package console

import (
	"cmp"
	"slices"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

type skillPage struct {
	scope
	Skill         api.Examined
	Grants        []grantRow
	Live, Retired []library.Lesson // newest first
	Versions      []library.VersionInfo
}

// grantRow is a host or a secret that the skill asks for, or has, or both.
type grantRow struct {
	Kind, Name         string
	Requested, Granted bool
}

func (v *visit) skill() (err error) {
	var p skillPage
	if p.scope, err = v.scope(); err != nil {
		return err
	}
	named := api.Named{Agent: p.Agent, Name: v.r.PathValue("name")}
	if v.may().Audit {
		p.Skill, err = call(v, api.ExamineSkill, named)
	} else {
		p.Skill.View, err = call(v, api.ViewSkill, library.ViewSkill{Viewer: library.Viewer{Agent: named.Agent}, Name: named.Name})
	}
	if err != nil {
		return err
	}
	lessons, lessonsErr := call(v, api.ListLessons, named)
	p.Versions, err = call(v, api.ListVersions, named)
	if err := cmp.Or(lessonsErr, err); err != nil {
		return err
	}
	for _, lesson := range slices.Backward(lessons) {
		if lesson.RetiredReason == "" {
			p.Live = append(p.Live, lesson)
		} else {
			p.Retired = append(p.Retired, lesson)
		}
	}
	p.Grants = append(grantRows("host", p.Skill.Requested.Hosts, p.Skill.Hosts), grantRows("secret", p.Skill.Requested.Secrets, p.Skill.Secrets)...)
	return v.show("skill", p.Skill.Name, p)
}

func grantRows(kind string, requested, granted []string) (rows []grantRow) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(slices.Concat(requested, granted)))) {
		rows = append(rows, grantRow{kind, name, slices.Contains(requested, name), slices.Contains(granted, name)})
	}
	return rows
}

func (v *visit) grant() error {
	grant := library.Grant{Agent: v.word("agent"), Name: v.r.PathValue("name")}
	if named := []string{v.word("name")}; v.word("kind") == "secret" {
		grant.Secrets = named
	} else {
		grant.Hosts = named
	}
	if v.word("revoke") != "" {
		return change(v, api.RevokeSkill, library.Revoke(grant))
	}
	return change(v, api.GrantSkill, grant)
}

func (v *visit) addLesson() error {
	return change(v, api.AddLesson, library.AddLesson{ID: api.NewID(), Agent: v.word("agent"), Skill: v.r.PathValue("name"), Text: v.word("text")})
}

func (v *visit) retireLesson() error {
	return change(v, api.RetireLesson, library.RetireLesson{ID: v.id(), As: v.word("as")})
}
