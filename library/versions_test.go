package library_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
)

func replace(p library.Package) library.Install {
	return library.Install{Replace: true, Packages: []library.Package{p}}
}

func add(p ...library.Package) library.Install { return library.Install{Packages: p} }

func TestNewBytesAreANewVersion(t *testing.T) {
	l := newLib(t)
	v1, v2 := lone(skill("xlsx"), "1"), lone(skill("xlsx"), "2")
	l.install(v1)
	l.unchanged(add(v1))
	l.unchanged(add(from("/a/copy", v1)))
	l.do(library.SwitchSkill{Agent: "bob", Name: "xlsx", To: library.Disable})
	l.install(v2)
	l.uses("ann", "xlsx", v2)
	l.bars("bob", "xlsx", "", problem.Disabled, "override")
	equal(t, "a started job's version", must(l.Admit("ann", "xlsx", v1.Digest))(t).Pack, v1.Pack)

	l.install(library.Package{Name: "xlsx", Source: v1.Source, Digest: v1.Digest}) // the author undid the edit
	equal(t, "the pack", must(l.Admit("ann", "xlsx", ""))(t).Pack, v1.Pack)
	equal(t, "versions", len(must(l.Versions("", "xlsx"))(t)), 2)

	other := from("/elsewhere", lone(skill("xlsx"), "3"))
	l.refuses(add(lone(skill("pdf"), "1"), other), problem.Conflict, "--replace")
	l.do(library.Use{Name: "xlsx", Digest: v2.Digest})
	l.do(replace(other))
	l.uses("ann", "xlsx", other)
}

func TestRolloutAndRollback(t *testing.T) {
	l := newLib(t)
	v1, v2 := lone(skill("xlsx"), "1"), lone(skill("xlsx"), "2")
	l.install(v1)
	l.do(library.Use{Name: "xlsx", Digest: v1.Digest[:6]})
	if plan := must(l.Plan(add(v2)))(t); !strings.Contains(plan[0].Pinned, "xlsx@latest") {
		t.Errorf("the plan does not mention the pin: %+v", plan)
	}
	l.install(v2)
	l.do(library.Use{Agent: "canary", Name: "xlsx", Digest: library.Latest})
	l.restart()
	l.uses("ann", "xlsx", v1)
	l.uses("canary", "xlsx", v2)
	newest := must(l.Versions("", "xlsx"))(t)[0]
	equal(t, "the newest", newest, library.VersionInfo{Name: "xlsx", Digest: v2.Digest, Source: v2.Source, Added: l.now, Actor: "ada", Agents: []string{"canary"}})
	equal(t, "what ann is told of others", must(l.Versions("ann", "xlsx"))(t)[0].Agents, []string{})

	l.do(library.Use{Agent: "canary", Name: "xlsx", Digest: "inherit"})
	l.uses("canary", "xlsx", v1)
	l.do(library.Use{Name: "xlsx", Digest: library.Latest})
	l.uses("ann", "xlsx", v2)
	l.unchanged(library.Use{Name: "xlsx", Digest: library.Latest})
	l.refuses(library.Use{Name: "xlsx", Digest: "zz"}, problem.NotFound, "kraal skill versions xlsx")
	l.refuses(library.Use{Name: "xlsx"}, problem.Invalid, "NAME@DIGEST")
}

func TestBlockBeatsEverything(t *testing.T) {
	l := newLib(t)
	bad, fixed := library.Skill{Name: "audit", Content: "bad"}, library.Skill{Name: "audit", Content: "fixed"}
	v1 := plugin("books", "1", bad, skill("post"))
	l.install(v1)
	l.do(library.SwitchSkill{Agent: "ann", Name: "audit", To: library.Enable})
	l.do(library.Block{Name: "audit", Digest: v1.Digest[:8]})
	l.unchanged(library.Block{Name: "audit", Digest: v1.Digest})
	l.bars("ann", "audit", "", problem.Disabled, "blocked")
	l.bars("ann", "books:audit", v1.Digest, problem.Disabled, "blocked")
	l.refuses(library.Use{Agent: "ann", Name: "audit", Digest: v1.Digest}, problem.Disabled, "blocked")
	l.uses("ann", "post", v1)

	v2 := plugin("books", "2", fixed, skill("post"))
	l.install(v2)
	l.uses("ann", "audit", v2)
	v3 := plugin("books", "3", bad)
	l.install(v3)
	l.bars("ann", "audit", "", problem.Disabled, "blocked") // the same files in a new version of the plugin
	l.do(library.Block{Name: "audit", Digest: v3.Digest, Lift: true})
	l.uses("ann", "audit", v3)
	l.bars("ann", "post", "", problem.NotFound, "not in the version")

	l.do(library.Block{Name: "books", Digest: v3.Digest})
	equal(t, "blocked with its plugin", l.IsBlocked("books:audit", v3.Digest), true)
	l.bars("ann", "audit", "", problem.Disabled, "blocked")
	_, err := l.Template("ann", "books")
	wantProblem(t, err, problem.Disabled, "blocked")
	l.refuses(library.Block{Name: "audit", Digest: v3.Digest, Lift: true}, problem.Conflict, "whole plugin")
}

func TestRemovalLetsStartedJobsFinish(t *testing.T) {
	l := newLib(t)
	p := plugin("books", "1", skill("audit"))
	l.install(p)
	l.refuses(library.Remove{Name: "audit"}, problem.Invalid, "kraal library remove books")
	l.do(library.Remove{Name: "books"})
	l.unchanged(library.Remove{Name: "books"})

	l.bars("ann", "audit", "", problem.NotFound, "was removed")
	equal(t, "skills", len(must(l.Skills(library.ListSkills{All: true}))(t)), 0)
	equal(t, "history", len(must(l.Versions("", "audit"))(t)), 1)
	must(l.Admit("ann", "books:audit", p.Digest))(t)
	if _, ok := l.Version("books:audit", p.Digest); !ok {
		t.Error("a worker cannot find the version")
	}
	l.do(library.SwitchSkill{Agent: "bob", Name: "audit", To: library.Disable})
	l.bars("bob", "books:audit", p.Digest, problem.Disabled, "override")

	l.do(library.Use{Name: "books", Digest: library.Latest})
	l.uses("ann", "audit", p)
}

func TestAPluginGoesBeforeItsSkillOfTheSameName(t *testing.T) {
	l := newLib(t)
	p := plugin("research", "1", skill("brief"), skill("research"))
	l.install(p)
	l.do(library.Remove{Name: "research"})
	equal(t, "the plugin's rule", must(l.Plugin("", "research"))(t).Rule, library.RuleRemoved)
	l.do(library.Block{Name: "research", Digest: p.Digest})
	l.bars("ann", "research:brief", p.Digest, problem.Disabled, "blocked")
}

func TestShippedPackagesYieldToTheOperator(t *testing.T) {
	v1, v2 := from("builtin", plugin("research", "1", skill("brief"))), from("builtin", plugin("research", "2", skill("brief")))
	ship := func(p library.Package) library.Install {
		return library.Install{Shipped: true, Packages: []library.Package{p}}
	}
	started := func() *lib {
		l := newLib(t)
		l.do(ship(v1))
		l.unchanged(ship(v1))
		return l
	}
	l := started()
	l.do(ship(v2))
	l.uses("ann", "brief", v2)
	l.do(library.Use{Name: "research", Digest: v1.Digest})
	l.unchanged(ship(v2))
	l.do(ship(from("builtin", plugin("research", "3", skill("brief")))))
	l.uses("ann", "brief", v1)

	l = started()
	l.do(library.Remove{Name: "research"})
	l.unchanged(ship(v1))
	l.unchanged(ship(v2))

	l = started()
	l.do(replace(plugin("research", "mine", skill("brief"))))
	l.unchanged(ship(v1))
	l.unchanged(ship(v2))
}

func TestInstallInParts(t *testing.T) {
	whole := plugin("big", "1", skill("a"), skill("b"), skill("c"))
	part := func(i int) library.Install {
		p := whole
		p.Skills = whole.Skills[i : i+1]
		return library.Install{Disabled: true, Packages: []library.Package{p}, Offset: i, More: i < 2}
	}
	l := newLib(t)
	l.refuses(part(1), problem.Conflict, "add it again")
	l.do(part(0))
	l.do(part(1))
	l.unchanged(part(0)) // from a second client
	l.bars("ann", "a", "", problem.NotFound, "no skill")
	l.restart()
	equal(t, "events", l.do(part(2)), []string{"plugin.disabled", "package.installed"})
	equal(t, "skills", must(l.Plugin("", "big"))(t).Skills, []string{"big:a", "big:b", "big:c"})
	l.unchanged(part(1))
	l.unchanged(part(2))

	l = newLib(t)
	l.do(part(0))
	l.now = l.now.Add(2 * time.Hour)
	l.install(lone(skill("other"), "1"))
	equal(t, "abandoned parts", len(l.Staged), 0)
}

func TestMalformedInstalls(t *testing.T) {
	for cause, spoil := range map[string]func(*library.Package){
		"name":         func(p *library.Package) { p.Name = "a:b" },
		"digest":       func(p *library.Package) { p.Digest = "abc" },
		"root":         func(p *library.Package) { p.Root = "../x" },
		"folder":       func(p *library.Package) { p.Skills[0].Dir = "/etc" },
		"out of order": func(p *library.Package) { slices.Reverse(p.Skills) },
		"only a":       func(p *library.Package) { p.Plugin = false },
		"tool":         func(p *library.Package) { p.Tools = []library.Tool{{Name: "p:t", Dir: "t", Script: "s", Skill: "p:z"}} },
		"agent":        func(p *library.Package) { p.Roles = []library.Role{{Agent: "a.>"}} },
		"step 1":       func(p *library.Package) { p.Workflow.Checks = []library.Step{{}} },
	} {
		p := plugin("p", "1", skill("a"), skill("b"))
		spoil(&p)
		newLib(t).refuses(add(p), problem.Invalid, cause)
	}
	p := lone(skill("a"), "1")
	newLib(t).refuses(add(p, p), problem.Invalid, "twice")
	p.Skills[0].Description = strings.Repeat("x", library.MaxInstall)
	newLib(t).refuses(add(p), problem.TooLarge, "KiB")
	wantProblem(t, library.NewState().Apply(events.Event{Data: &library.PackageRemoved{Name: "a"}}), problem.Damaged, "does not fit")
}
