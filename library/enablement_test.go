package library_test

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
)

// setting is one line of the rule for a skill or a plugin: the agent's
// override, else the global default, else the package's own.
type setting struct {
	own              bool
	global, override library.Position
	on               bool
	rule             library.Rule
}

func settings() []setting {
	const enable, disable, inherit = library.Enable, library.Disable, library.Inherit
	return []setting{
		{true, inherit, inherit, true, library.RulePackage},
		{false, inherit, inherit, false, library.RulePackage},
		{true, enable, inherit, true, library.RuleGlobal},
		{false, enable, inherit, true, library.RuleGlobal},
		{true, disable, inherit, false, library.RuleGlobal},
		{false, disable, inherit, false, library.RuleGlobal},
		{true, inherit, enable, true, library.RuleOverride},
		{false, inherit, enable, true, library.RuleOverride},
		{true, enable, enable, true, library.RuleOverride},
		{false, enable, enable, true, library.RuleOverride},
		{true, disable, enable, true, library.RuleOverride},
		{false, disable, enable, true, library.RuleOverride},
		{true, inherit, disable, false, library.RuleOverride},
		{false, inherit, disable, false, library.RuleOverride},
		{true, enable, disable, false, library.RuleOverride},
		{false, enable, disable, false, library.RuleOverride},
		{true, disable, disable, false, library.RuleOverride},
		{false, disable, disable, false, library.RuleOverride},
	}
}

// surfaceRow says what becomes of an enabled skill on one surface.
type surfaceRow struct {
	skill, viewer library.Surface
	view          string // loads, routes or refused
	found         bool   // by search
}

func surfaces() []surfaceRow {
	return []surfaceRow{
		{library.Anywhere, library.Main, "loads", true},
		{library.Main, library.Main, "loads", true},
		{library.Job, library.Main, "routes", true},
		{library.Anywhere, library.Job, "loads", true},
		{library.Main, library.Job, "refused", false},
		{library.Job, library.Job, "loads", true},
		{library.Anywhere, library.Anywhere, "loads", true},
		{library.Main, library.Anywhere, "loads", true},
		{library.Job, library.Anywhere, "loads", true},
	}
}

func TestEveryCombination(t *testing.T) {
	parents := []*setting{nil}
	for _, parent := range settings() {
		parents = append(parents, &parent)
	}
	for _, own := range settings() {
		for _, parent := range parents {
			for _, row := range surfaces() {
				for _, recallOnly := range []bool{false, true} {
					if checkCombination(t, own, parent, row, recallOnly); t.Failed() {
						t.Fatalf("in skill %+v, parent %+v, surfaces %+v, recall-only %t", own, parent, row, recallOnly)
					}
				}
			}
		}
	}
}

func checkCombination(t *testing.T, own setting, parent *setting, row surfaceRow, recallOnly bool) {
	l := newLib(t)
	k := library.Skill{Name: "audit", Description: "Checks ledgers", Off: !own.own, Surface: row.skill, RecallOnly: recallOnly}
	on, rule := own.on, own.rule
	if parent == nil {
		l.install(lone(k, "1"))
	} else {
		p := plugin("books", "1", k)
		p.Off = !parent.own
		l.install(p)
		l.do(library.SwitchPlugin{Name: "books", To: parent.global})
		l.do(library.SwitchPlugin{Agent: "ann", Name: "books", To: parent.override})
		if !parent.on {
			on, rule = false, library.RulePlugin
		}
		info := must(l.Plugins("ann"))(t)[0]
		equal(t, "the plugin's state", fmt.Sprint(info.Enabled, info.Rule), fmt.Sprint(parent.on, parent.rule))
		_, err := l.Template("ann", "books")
		equal(t, "the template is refused", problem.Is(err, problem.Disabled), !parent.on)
	}
	l.do(library.SwitchSkill{Name: "audit", To: own.global})
	l.do(library.SwitchSkill{Agent: "bob", Name: "audit", To: library.Enable}) // is nothing to ann
	l.do(library.SwitchSkill{Agent: "ann", Name: "audit", To: library.Disable})
	l.do(library.SwitchSkill{Agent: "ann", Name: "audit", To: own.override})

	listed := on && row.view == "loads" && !recallOnly
	if on && row.view != "loads" {
		rule = library.RuleSurface
	} else if on && recallOnly {
		rule = library.RuleRecallOnly
	}
	ann := library.Viewer{Agent: "ann", Surface: row.viewer}
	info := must(l.Skills(library.ListSkills{Viewer: ann, All: true}))(t)[0]
	equal(t, "enabled", info.Enabled, on)
	equal(t, "the rule", info.Rule, rule)
	equal(t, "there is a reason, and a hint for a no", info.Reason != "" && (listed || info.Hint != ""), true)
	equal(t, "in the list", len(must(l.Skills(library.ListSkills{Viewer: ann}))(t)) == 1, listed)
	equal(t, "in the catalog", strings.Contains(must(l.Catalog(ann, 0))(t).Text, "audit"), listed)
	equal(t, "found", len(must(l.Search(library.SearchSkills{Viewer: ann, Query: "ledger"}))(t)) == 1, on && row.found)

	view, err := l.View(library.ViewSkill{Viewer: ann, Name: "audit"})
	switch {
	case !on:
		wantProblem(t, err, problem.Disabled, info.Reason)
	case row.view == "refused":
		wantProblem(t, err, problem.Disabled, "ankole-runtime: main")
	default:
		check(t, err)
		equal(t, "routed", view.Route != nil, row.view == "routes")
		equal(t, "loaded", view.Version != nil, row.view == "loads")
	}
	switch {
	case !on:
		l.bars("ann", "audit", "", problem.Disabled, " enable ")
	case row.skill == library.Main:
		l.bars("ann", "audit", "", problem.Disabled, "main agent only")
	default:
		must(l.Admit("ann", "audit", ""))(t)
	}
}

func TestSwitchesAreEventsOnlyWhenTheyChangeSomething(t *testing.T) {
	l := newLib(t)
	l.install(plugin("books", "1", skill("audit")))
	for to, want := range map[library.Position]string{library.Enable: "enabled", library.Disable: "disabled"} {
		equal(t, "events", l.do(library.SwitchSkill{Name: "audit", To: to}), []string{"skill." + want})
		equal(t, "events", l.do(library.SwitchPlugin{Name: "books", To: to}), []string{"plugin." + want})
		l.unchanged(library.SwitchSkill{Name: "books:audit", To: to})
		l.unchanged(library.SwitchPlugin{Name: "books", To: to})
	}
	l.unchanged(library.SwitchSkill{Agent: "ann", Name: "audit", To: library.Inherit})
	l.refuses(library.SwitchSkill{Name: "audit", To: "off"}, problem.Invalid, "enable, disable or inherit")
	l.refuses(library.SwitchSkill{Name: "adit", To: library.Enable}, problem.NotFound, `did you mean "audit"`)
	l.refuses(library.SwitchSkill{Name: "books", To: library.Enable}, problem.NotFound, "that is a plugin")
	l.refuses(library.SwitchPlugin{Name: "book", To: library.Enable}, problem.NotFound, `did you mean "books"`)
	l.refuses(library.SwitchPlugin{Agent: "a.b", Name: "books", To: library.Enable}, problem.Invalid, "agent name")
}

func TestNames(t *testing.T) {
	l := newLib(t)
	office, sheets := plugin("office", "1", skill("pdf"), skill("xlsx")), plugin("sheets", "1", skill("xlsx"))
	l.install(office, sheets)
	l.uses("ann", "pdf", office)
	l.uses("ann", "sheets:xlsx", sheets)
	l.bars("ann", "xlsx", "", problem.Ambiguous, "office:xlsx, sheets:xlsx")
	l.bars("ann", "sheets:pdf", "", problem.NotFound, "no skill")
	alone := lone(skill("xlsx"), "1")
	l.install(alone)
	l.uses("ann", "xlsx", alone)

	l.install(lone(library.Skill{Name: "Ann's charts", Off: true}, "1"))
	l.bars("ann", "Ann's charts", "", problem.Disabled, "`kraal skill enable 'Ann'\\''s charts' --agent ann`")

	for _, name := range []string{"", "a.b", "a b", "*", ">", "-a", "a/b", "é", "a\n", strings.Repeat("a", 65)} {
		wantProblem(t, library.ValidateAgent(name), problem.Invalid, "agent name")
	}
	check(t, library.ValidateAgent("Analyst_2-b"))
}

func TestSkillOfOneAgent(t *testing.T) {
	l := newLib(t)
	shared := lone(skill("xlsx"), "1")
	own := from("/ann", lone(library.Skill{Name: "xlsx", RecallOnly: true}, "2"))
	l.install(shared)
	l.do(library.Install{Agent: "ann", Packages: []library.Package{own, lone(skill("diary"), "1")}})

	l.uses("ann", "xlsx", own)
	l.uses("bob", "xlsx", shared)
	equal(t, "ann's catalog, where recall-only is ignored", len(must(l.Skills(library.ListSkills{Viewer: library.Viewer{Agent: "ann"}}))(t)), 2)
	bob := library.Viewer{Agent: "bob"}
	equal(t, "all of bob's skills", len(must(l.Skills(library.ListSkills{Viewer: bob, All: true}))(t)), 1)
	equal(t, "bob's hits", len(must(l.Search(library.SearchSkills{Viewer: bob, Query: "diary"}))(t)), 0)
	l.bars("bob", "xlsx", own.Digest, problem.NotFound, "no version")
	if _, err := l.Admit("bob", "diary", ""); strings.Contains(fmt.Sprint(problem.From(err).Hint), "ann") || err == nil {
		t.Errorf("bob is told %#v", err)
	}
	l.refuses(library.SwitchSkill{Name: "diary", To: library.Disable}, problem.NotFound, "--agent ann")
	l.refuses(library.Remove{Agent: "bob", Name: "xlsx"}, problem.Invalid, "installed for everyone")
	l.do(library.Remove{Agent: "ann", Name: "xlsx"})
	l.uses("ann", "xlsx", shared)
}

func TestPlatformsAndUnreadableRuntime(t *testing.T) {
	l := newLib(t)
	l.install(lone(library.Skill{Name: "finder", Platforms: []string{"darwin"}}, "1"), lone(library.Skill{Name: "odd", Surface: library.Nowhere}, "1"))
	equal(t, "rule", must(l.Skill(library.Viewer{Platforms: []string{"linux"}}, "finder"))(t).Rule, library.RulePlatform)
	equal(t, "listed", must(l.Skill(library.Viewer{Platforms: []string{"linux", "darwin"}}, "finder"))(t).Listed, true)
	version := must(l.Admit("ann", "finder", ""))(t)
	equal(t, "runs on", []bool{version.RunsOn("linux"), version.RunsOn("darwin")}, []bool{false, true})

	l.do(library.SwitchSkill{Agent: "ann", Name: "odd", To: library.Enable})
	l.bars("ann", "odd", "", problem.Disabled, "ankole-runtime cannot be read")
}

func TestSearchFiltersBeforeItsLimit(t *testing.T) {
	l := newLib(t)
	for i := range 20 {
		l.install(lone(library.Skill{Name: fmt.Sprint("invoice-", i), Description: "invoice invoices", Off: true}, "1"))
	}
	l.install(lone(library.Skill{Name: "billing", Description: "Sends an invoice, among many other things"}, "1"))
	search := func(query string) (found []string) {
		for _, hit := range must(l.Search(library.SearchSkills{Query: query, Limit: 1}))(t) {
			found = append(found, hit.Name)
		}
		return found
	}
	equal(t, "hits", search("invoices"), []string{"billing"})
	l.install(lone(library.Skill{Name: "lineage", Tags: []string{"想法演变"}, RecallOnly: true}, "1"))
	equal(t, "hits", search("演变"), []string{"lineage"})
	l.install(lone(library.Skill{Name: "billing", Description: "Sends receipts"}, "2"))
	equal(t, "hits in an old version", search("invoices"), nil)
	l.do(library.Use{Name: "billing", Digest: newPackage("billing", "1").Digest})
	equal(t, "hits after a rollback", search("invoices"), []string{"billing"})
}

func TestCatalogKeepsToItsBudget(t *testing.T) {
	l := newLib(t)
	for i := range 30 {
		l.install(lone(library.Skill{Name: fmt.Sprintf("s%02d", i), Description: strings.Repeat("字", 10+i*10)}, "1"))
	}
	l.do(library.SwitchSkill{Agent: "ann", Name: "s29", To: library.Enable})
	for budget := 1; budget < 6000; budget += 37 {
		catalog := must(l.Catalog(library.Viewer{Agent: "ann"}, budget))(t)
		switch size := utf8.RuneCountInString(catalog.Text); {
		case size > budget || catalog.Listed+catalog.Omitted != 30:
			t.Fatalf("budget %d: %d characters, %+v", budget, size, catalog)
		case budget > 3000 && catalog.Omitted > 0, budget > 5000 && strings.Contains(catalog.Text, "…"):
			t.Fatalf("budget %d: cut more than was needed: %+v", budget, catalog)
		case catalog.Listed > 0 && !strings.HasPrefix(catalog.Text, "- s29: 字"):
			t.Fatalf("budget %d: the agent's own choice is not first: %q", budget, catalog.Text)
		case catalog.Listed > 0 && catalog.Omitted > 0 && !strings.Contains(catalog.Text, fmt.Sprint(catalog.Omitted, " more")):
			t.Fatalf("budget %d: omissions go unmentioned: %q", budget, catalog.Text)
		}
	}
}
