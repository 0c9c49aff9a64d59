package library_test

import (
	"strings"
	"testing"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
)

func hosts(names ...string) library.Access { return library.Access{Hosts: names} }

func TestGrants(t *testing.T) {
	l := newLib(t)
	v1, v2 := lone(skill("fetch"), "1"), lone(skill("fetch"), "2")
	l.install(v1)
	l.do(library.Grant{Name: "fetch", Access: hosts("API.Example.com.")})
	l.unchanged(library.Grant{Name: "fetch", Access: hosts("api.example.com")})
	l.do(library.Grant{Agent: "ann", Name: "fetch", Access: library.Access{Hosts: []string{"*.example.org:8443"}, Secrets: []string{"TOKEN"}}})
	l.install(v2)
	l.restart()
	anns := library.Access{Hosts: []string{"*.example.org:8443", "api.example.com"}, Secrets: []string{"TOKEN"}}
	equal(t, "ann's", l.Granted("ann", "fetch", v2.Digest), anns)
	equal(t, "bob's", l.Granted("bob", "fetch", v2.Digest), hosts("api.example.com"))

	stranger, own := from("/elsewhere", lone(skill("fetch"), "3")), from("/bob", lone(skill("fetch"), "4"))
	l.do(replace(stranger))
	l.do(library.Install{Agent: "bob", Packages: []library.Package{own}})
	equal(t, "a replacement's", l.Granted("ann", "fetch", stranger.Digest), library.Access{})
	equal(t, "a namesake's", l.Granted("bob", "fetch", own.Digest), library.Access{})
	l.do(library.Grant{Name: "fetch", Access: hosts("new.example.com")})
	equal(t, "a started job's", l.Granted("ann", "fetch", v2.Digest), anns)

	l.refuses(library.Revoke{Agent: "ann", Name: "fetch", Access: hosts("new.example.com")}, problem.Conflict, "granted to everyone")
	l.do(library.Revoke{Name: "fetch", Access: library.Access{Secrets: []string{"TOKEN"}}})
	equal(t, "secrets after a revocation for all", l.Granted("ann", "fetch", v2.Digest).Secrets, nil)
	l.do(library.Remove{Name: "fetch"})
	l.do(library.Revoke{Name: "fetch"})
	equal(t, "after revoking everything", l.Granted("ann", "fetch", v2.Digest), library.Access{})
	l.unchanged(library.Revoke{Name: "fetch"})
}

func TestGrantsAreChecked(t *testing.T) {
	l := newLib(t)
	l.install(lone(skill("fetch"), "1"))
	for _, host := range []string{"", "*", "https://example.com", "example.com/path", "a b", "example.com:0", "a.*.com", "user@example.com"} {
		l.refuses(library.Grant{Name: "fetch", Access: hosts(host)}, problem.Invalid, "not a host")
	}
	l.do(library.Grant{Name: "fetch", Access: hosts("192.0.2.1:80", "2001:db8::1", "[2001:db8::1]:443")})
	l.refuses(library.Grant{Name: "fetch"}, problem.Invalid, "nothing to grant")
	_, err := l.try(library.Grant{Name: "fetch", Access: library.Access{Secrets: []string{"TOKEN=hunter2"}}})
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a secret's value in place of its name gives %v", err)
	}
}

func TestLessons(t *testing.T) {
	l := newLib(t)
	l.install(plugin("books", "1", skill("audit")))
	shown := func(agent string) (texts []string) {
		for _, lesson := range must(l.View(library.ViewSkill{Viewer: library.Viewer{Agent: agent}, Name: "audit"}))(t).Lessons {
			texts = append(texts, lesson.Text)
		}
		return texts
	}
	first := library.AddLesson{ID: "id-11", Agent: "ann", Skill: "audit", Text: " Round last. "}
	equal(t, "events", l.do(first), []string{"lesson.added"})
	l.unchanged(first)
	l.do(library.AddLesson{ID: "id-21", Agent: "ann", Skill: "audit", Text: strings.Repeat("字", 2000)})
	l.do(library.AddLesson{ID: "id-32", Skill: "audit", Text: "For the default agent."})
	l.install(plugin("books", "2", skill("audit")))
	l.restart()
	equal(t, "ann's", shown("ann"), []string{"Round last.", strings.Repeat("字", 2000)})
	equal(t, "bob's", shown("bob"), nil)
	equal(t, "the default agent's", len(shown(library.DefaultAgent)), 1)

	l.refuses(library.RetireLesson{ID: "1"}, problem.Ambiguous, "id-11, id-21")
	l.refuses(library.RetireLesson{Agent: "bob", ID: "id-21"}, problem.NotFound, "no lesson")
	l.do(library.RetireLesson{ID: "21"})
	l.unchanged(library.RetireLesson{ID: "21", As: library.Obsolete})
	equal(t, "ann's", shown("ann"), []string{"Round last."})
	retired := must(l.Lessons("ann", "audit"))(t)[1]
	equal(t, "the history", []string{retired.Skill, retired.Author, retired.RetiredReason}, []string{"books:audit", "ada", "human_revoked"})

	l.refuses(library.AddLesson{ID: "id-11", Agent: "ann", Skill: "audit", Text: "Other."}, problem.Conflict, "never changes")
	l.refuses(library.AddLesson{ID: "x", Skill: "audit", Text: " "}, problem.Invalid, "no text")
	l.refuses(library.AddLesson{ID: "x", Skill: "audit", Text: strings.Repeat("x", 2001)}, problem.TooLarge, "2000")
}

func TestToolsAndRoles(t *testing.T) {
	l := newLib(t)
	p := plugin("desk", "1", library.Skill{Name: "lookup", Tools: []string{"desk:read", "desk:wipe", "Bash"}},
		library.Skill{Name: "private", Scope: library.Specified}, library.Skill{Name: "rare", Scope: library.Custom})
	tool := func(name string, scope library.Scope, skill string) library.Tool {
		return library.Tool{Name: "desk:" + name, Dir: "tools/" + name, Script: "run.sh", Scope: scope, Skill: skill}
	}
	p.Tools = []library.Tool{
		tool("clock", library.General, ""), tool("mail", library.Specified, ""),
		tool("read", library.Specified, "desk:lookup"), tool("wipe", library.Custom, ""),
	}
	p.Roles = []library.Role{{Agent: "clerk", Model: "small", Prompt: "prompt.md", Skills: []string{"desk:private", "desk:rare"}, Tools: []string{"mail"}}}
	l.install(p)
	tools := func(agent string) (names []string) {
		for _, tool := range must(l.Agent(agent))(t).Tools {
			names = append(names, tool.Name+strings.Join(append([]string{""}, tool.Skills...), " by "))
		}
		return names
	}
	equal(t, "ann's tools", tools("ann"), []string{"desk:clock", "desk:read by desk:lookup"})
	equal(t, "the clerk's tools", tools("clerk"), []string{"desk:clock", "desk:mail", "desk:read by desk:lookup"})
	l.uses("clerk", "private", p)
	l.bars("ann", "private", "", problem.Disabled, "scope")
	l.bars("clerk", "rare", "", problem.Disabled, "operator")

	l.do(library.SwitchSkill{Agent: "ann", Name: "lookup", To: library.Disable})
	l.do(library.SetAgent{Agent: "ann", AddTools: []string{"wipe", "read"}})
	l.unchanged(library.SetAgent{Agent: "ann", AddTools: []string{"desk:wipe"}})
	equal(t, "ann's tools", tools("ann"), []string{"desk:clock", "desk:wipe"})
	l.do(library.SetAgent{Agent: "ann", RemoveTools: []string{"wipe"}})
	equal(t, "ann's tools", tools("ann"), []string{"desk:clock"})
	l.refuses(library.SetAgent{Agent: "ann", AddTools: []string{"wype"}}, problem.NotFound, `did you mean "wipe"`)
	l.refuses(library.SetAgent{Agent: "ann", RemoveTools: []string{"clock"}}, problem.NotFound, "was added")

	l.do(library.SetAgent{Agent: "clerk", Model: new("large"), Prompt: &library.Prompt{Text: "Be brief."}})
	equal(t, "the model", l.Profile("clerk").Model, "large")
	equal(t, "the prompt", l.Profile("clerk").Stored, library.Prompt{Text: "Be brief."})
	l.do(library.SetAgent{Agent: "clerk", Model: new(""), Prompt: &library.Prompt{}})
	equal(t, "the role's model", l.Profile("clerk").Model, "small")
	equal(t, "the role's prompt", l.Profile("clerk").Stored, library.Prompt{Pack: p.Pack, Path: "prompt.md"})

	var agents []string
	for _, agent := range l.Agents("zed") {
		agents = append(agents, agent.Name)
	}
	equal(t, "agents", agents, []string{"ann", "clerk", "default", "zed"})
	l.do(library.SwitchPlugin{Name: "desk", To: library.Disable})
	equal(t, "tools with the plugin off", tools("clerk"), nil)
	equal(t, "the role with the plugin off", l.Profile("clerk").Model, "")
}

func TestStepShapes(t *testing.T) {
	for _, step := range []library.Step{
		{Skill: "a", Script: "./scripts/a.py", Args: []string{"x"}, WorkingDir: "skill"}, {Run: "ls", Skills: []string{"a"}}, {Ask: "Go on?"},
	} {
		check(t, step.Validate())
	}
	for cause, step := range map[string]library.Step{
		"nothing to do":  {},
		"also run":       {Ask: "?", Run: "ls"},
		"no other key":   {Ask: "?", Stdin: "x"},
		"not both":       {Run: "ls", Skill: "a"},
		`no "args"`:      {Run: "ls", Args: []string{"x"}},
		"has no skill":   {Script: "a.py"},
		"but no script":  {Skill: "a"},
		"belongs to":     {Skill: "a", Script: "a.py", Skills: []string{"b"}},
		"outside":        {Skill: "a", Script: "scripts/../../b/b.py"},
		"names no skill": {Run: "ls", WorkingDir: "skill"},
		"unknown":        {Run: "ls", WorkingDir: "/tmp"},
	} {
		wantProblem(t, step.Validate(), problem.Invalid, cause)
	}
}
