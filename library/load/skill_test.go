package load_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
)

func TestSkillsAsPeopleSaveThem(t *testing.T) {
	const description = "description: 'Reads ledgers: use it for 账本.'"
	const clean = "---\nname: audit\n" + description + "\ntags: [money, 会计]\ndefault_enabled: false\n" +
		"ankole-runtime: background_job\nplatforms: [linux, darwin]\n---\n\n# Audit\n\n---\nAdd up.\n"
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(with("\n", "\r\n"))
	check(t, err)
	want := library.SkillInfo{
		Name: "audit", Description: "Reads ledgers: use it for 账本.", Tags: []string{"money", "会计"},
		Surface: library.Job, Platforms: []string{"linux", "darwin"},
	}
	s := newServer(t)
	for name, saved := range map[string]files{
		"clean":           {"audit/SKILL.md": clean},
		"BOM":             {"audit/SKILL.md": "\ufeff" + clean},
		"UTF-16":          {"audit/SKILL.md": utf16},
		"CR":              {"audit/SKILL.md": with("\n", "\r")},
		"loose-fences":    {"audit/SKILL.md": "\n \n" + with("---\nname", "--- \t\n\nname", "]\n---\n", "]\n\n---  \n\n")},
		"folded":          {"audit/SKILL.md": with(description, "description: >\n  Reads ledgers:\n  use it for 账本.")},
		"literal":         {"audit/SKILL.md": with(description, "description: |\n  Reads ledgers:\n  use it for 账本.")},
		"unquoted-colon":  {"audit/SKILL.md": with("'", "")},
		"colon-two-lines": {"audit/SKILL.md": with("'", "", "use it ", "use it\n  ")},
		"commas":          {"audit/SKILL.md": with("[money, 会计]", "money，会计", "[linux, darwin]", "Linux, macOS")},
		"tabbed-list":     {"audit/SKILL.md": with(" [money, 会计]", "\n\t- money\n\t- 会计")},
		"quoted-boolean":  {"audit/SKILL.md": with("false", `"False"`)},
		"no":              {"audit/SKILL.md": with("false", "no")},
		"other-spellings": {"audit/SKILL.md": with("default_enabled", "Default-Enabled", "ankole-runtime", "ankole_runtme", "background_job", "background-job")},
		"under-metadata":  {"audit/SKILL.md": with("default_enabled", "metadata:\n  n: [1]\n  default_enabled")},
		"no-name":         {"audit/SKILL.md": with("name: audit\n", "")},
		"lowercase":       {"audit/skill.md": clean},
		"plural":          {"audit/SKILLS.md": clean},
		"linked-folder":   {"audit": "-> kept/elsewhere", "kept/elsewhere/SKILL.md": clean},
		"linked-file":     {"audit/SKILL.md": "-> docs/about.md", "audit/docs/about.md": clean},
	} {
		added := s.add(saved.at(t, "audit"), load.Options{Agent: name}).Added[0]
		equal(t, name+": rule", fmt.Sprint(added.Enabled, added.Rule), fmt.Sprint(false, library.RulePackage))
		added.Digest, added.Status, added.Owner = "", library.Status{}, ""
		equal(t, name, added, want)

		s.do(library.SwitchSkill{Agent: name, Name: "audit", To: library.Enable})
		view, err := s.tryView(library.ViewSkill{Viewer: library.Viewer{Agent: name}, Name: "audit"})
		check(t, err)
		equal(t, name+": body", view.Body, "# Audit\n\n---\nAdd up.")
	}
}

func TestWhatCannotBeReadNeverMakesASkillMoreAvailable(t *testing.T) {
	s := newServer(t)
	for i, lines := range []string{
		"default_enabled: flase", "default_enabled:", "default_enabled: [true]", "default_enabled:false", "default_enabled：false",
		" default_enabled: false", "default_enabled: false\ndefault_enabled: true", "default_enabeld: false",
		"license: \"unclosed\ndefault_enabled: false", "<<: {default_enabled: false}", "x: &no false\ny: a: b\ndefault_enabled: *no",
		"ankole-runtime: jobs", "ankole-runtime: [main]", "ankole-runtime:", "ankole-runtime: main\nankole-runtime: any",
		"brain-recall-only: ture", "scope: specifiedd", "platforms: {os: plan9}",
	} {
		name := fmt.Sprint("s", i)
		result := s.add(files{name + "/SKILL.md": skill(name, lines)}.at(t, name), load.Options{})
		if added := result.Added[0]; added.Listed || added.Description != "About "+name+"." {
			t.Errorf("with %q, the skill is %+v", lines, added)
		}
	}
}

func TestOneBadSkillStopsNoOther(t *testing.T) {
	causes := map[string][2]string{
		"bare":     {"# No frontmatter\n", "does not start with frontmatter"},
		"wide":     {"-\x00-\x00-\x00\n\x00", "not UTF-8"},
		"empty":    {"", "does not start with frontmatter"},
		"open":     {"---\nname: open\ndescription: x\n", "never closed"},
		"mute":     {"---\nname: mute\n---\n", "no description"},
		"long":     {"---\n" + strings.Repeat("a: b\n", 20_000) + "---\n", "64KiB"},
		"deep":     {skill("deep", "x: "+strings.Repeat("[", 99)+strings.Repeat("]", 99)), "nesting"},
		"huge":     {skill("huge") + strings.Repeat("x", 1<<20), "1MiB"},
		"borrowed": {"-> ../good/SKILL.md", "leaves its package"},
	}
	collection := files{"good/SKILL.md": skill("good")}
	for name, cause := range causes {
		collection[name+"/SKILL.md"] = cause[0]
	}
	s, dir := newServer(t), collection.at(t, ".")
	result := s.add(dir, load.Options{})
	equal(t, "added", names(result.Added), []string{"good"})
	for name, cause := range causes {
		wantDiagnostic(t, result.Diagnostics, name+"/SKILL.md", "error", cause[1])
	}
	s.refuses(filepath.Join(dir, "mute"), load.Options{}, problem.Invalid, "mute/SKILL.md:1: the skill has no description")
	s.refuses(filepath.Join(dir, "absent"), load.Options{}, problem.NotFound, "does not exist")
	s.refuses(t.TempDir(), load.Options{}, problem.NotFound, "holds no skill")
	s.refuses(files{"a.tar": "x"}.at(t, "a.tar"), load.Options{}, problem.Invalid, ".zip")
}

func TestLint(t *testing.T) {
	lint := func(folder, text string) []load.Diagnostic {
		list, err := load.Lint(files{folder + "/SKILL.md": text}.at(t, folder), nil)
		check(t, err)
		return list
	}
	full := skill("数据-2", "license: MIT", "compatibility: Needs git", "allowed-tools: Read", `metadata: {version: "1.0"}`)
	equal(t, "a valid skill", lint("数据-2", strings.Replace(full, "About 数据-2.", strings.Repeat("字", 1024), 1)), []load.Diagnostic{})
	for _, c := range []struct{ folder, text, want string }{
		{"a", skill("b"), ":2: error: the name \"b\" differs"},
		{"A_b", skill("A_b"), ":2: error: the name \"A_b\" holds more than lowercase"},
		{"a--b", skill("a--b"), "two together"},
		{strings.Repeat("a", 65), skill(strings.Repeat("a", 65)), "1 to 64"},
		{"a", "---\ndescription: x\n---\n", ":1: error: the skill has no name"},
		{"a", "---\nname: a\n\ndescription: " + strings.Repeat("字", 1025) + "\n---\n", ":4: error: the description has 1025"},
		{"a", "---\nname: a\ndescription: [x]\n---\n", ":3: error: description is not a string"},
		{"a", "\n" + skill("a", "licence: MIT"), `:5: error: unknown key "licence" (did you mean "license"?)`},
		{"a", skill("a", "metadata:", "  ok: x", "  version: 1.0"), `:6: error: metadata "version" is not a string`},
		{"a", skill("a", "compatibility: "+strings.Repeat("x", 501)), ":4: error: compatibility"},
		{"a", skill("a", "license: see: the file"), `:4: error: the frontmatter is not valid YAML at "license"`},
		{"a", skill("a", "name: a"), ":4: error: the key \"name\" is already set on line 2"},
		{"a", skill("a", "default_enabled: perhaps"), ":4: error: default_enabled is \"perhaps\""},
		{"a", skill("a", "tags: [x]"), ":4: note"},
		{"a", skill("a") + "caf\xe9", ":7: warning: some characters are not UTF-8"},
		{"a", skill("a") + strings.Repeat("more\n", 500), "warning: the body has 501 lines"},
	} {
		wantDiagnostic(t, lint(c.folder, c.text), "SKILL.md", c.want)
	}
}

func TestScaffoldWorks(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "skills", "2026")
	_, err := load.Scaffold(dir)
	check(t, err)
	list, err := load.Lint(dir, nil)
	check(t, err)
	equal(t, "lint", list, []load.Diagnostic{})
	equal(t, "added", names(newServer(t).add(dir, load.Options{}).Added), []string{"2026"})

	out := files{"in.txt": "one two\nthree\n"}.at(t, ".")
	script := exec.CommandContext(t.Context(), "sh", filepath.Join(dir, load.ScaffoldScript), filepath.Join(out, "in.txt"))
	script.Env = append(os.Environ(), "SKILL_DIR="+dir, "SKILL_OUTPUT_DIR="+out)
	check(t, script.Run())
	counts, err := os.ReadFile(filepath.Join(out, "counts.txt"))
	check(t, err)
	equal(t, "counts", strings.Fields(string(counts)), []string{"2", "3"})

	_, err = load.Scaffold(dir)
	wantProblem(t, err, problem.Conflict, "already exists")
	_, err = load.Scaffold(filepath.Join(out, "My Skill"))
	wantProblem(t, err, problem.Invalid, "lowercase")
}
