package load_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/builtin"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/workspace"
)

func TestVersionsFromFolders(t *testing.T) {
	s := newServer(t)
	dir := files{"a/SKILL.md": skill("a"), "b/SKILL.md": skill("b")}.at(t, ".")
	first := s.add(dir, load.Options{}).Added[0]
	again := s.add(dir, load.Options{})
	equal(t, "again", fmt.Sprint(again.Added, again.Unchanged, s.puts.Load(), len(s.log)), "[] [a b] 1 2")

	files{"a/SKILL.md": skill("a") + "More."}.write(t, dir)
	s.add(filepath.Join(dir, "a"), load.Options{}) // the same source, by another path
	equal(t, "the new body", s.view("a", "").Body, "Do a.\nMore.")
	files{"a/SKILL.md": skill("a")}.write(t, dir)
	equal(t, "the edit undone", s.add(dir, load.Options{}).Added, []library.SkillInfo{first})
	equal(t, "uploads", s.puts.Load(), 2)

	other := files{"a/SKILL.md": skill("a") + "Other."}.at(t, "a")
	s.refuses(other, load.Options{}, problem.Conflict, "--replace")
	equal(t, "replaced, and off", s.add(other, load.Options{Replace: true, Disabled: true}).Added[0].Rule, library.RuleGlobal)

	s.do(library.Use{Name: "a", Digest: first.Digest})
	files{"SKILL.md": skill("a") + "Newer."}.write(t, other)
	wantDiagnostic(t, s.add(other, load.Options{}).Diagnostics, "warning", "is pinned")

	s.add(dir, load.Options{Only: []string{"b"}, Disabled: true})
	_, err := s.state.Admit("ann", "b", "")
	wantProblem(t, err, problem.Disabled, "global default")
	s.refuses(dir, load.Options{Agent: "a.b"}, problem.Invalid, "agent name")
}

func TestOnly(t *testing.T) {
	dir := files{
		"one/plugin.json": "{}", "one/skills/a/SKILL.md": skill("a"), "one/skills/xlsx/SKILL.md": skill("xlsx"),
		"two/plugin.json": "{}", "two/skills/xlsx/SKILL.md": skill("xlsx"), "b/SKILL.md": skill("bee"), "bad/SKILL.md": "",
	}.at(t, ".")
	s := newServer(t)
	only := func(names ...string) load.Options { return load.Options{Only: names} }
	result := s.add(dir, only("two", "a", "one:xlsx"))
	equal(t, "added", names(result.Added), []string{"a", "two:xlsx", "xlsx"})
	equal(t, "diagnostics", result.Diagnostics, []load.Diagnostic{})
	s.refuses(dir, only("xlsx"), problem.Ambiguous, "plugin:skill")
	s.refuses(dir, only("bea"), problem.NotFound, `did you mean "bee"`)
	s.refuses(dir, only("bad"), problem.Invalid, "frontmatter")
}

func TestManySkillsFitFrames(t *testing.T) {
	const count = 400
	for _, manifest := range []string{"README", "plugin.json"} {
		fsys := fstest.MapFS{manifest: {Data: []byte(`{"name": "big"}`)}}
		for i := range count {
			text := fmt.Sprintf("---\ndescription: %s\n---\nSkill %d.", strings.Repeat("字<", 200), i)
			fsys[fmt.Sprintf("skills/s%03d/SKILL.md", i)] = &fstest.MapFile{Data: []byte(text)}
		}
		s := newServer(t)
		var done, total int64
		result, err := load.AddFS(t.Context(), s.library(), fsys, "many", load.Options{Progress: func(d, t int64) { done, total = d, t }})
		check(t, err)
		equal(t, "added", len(result.Added), count)
		equal(t, "the last is enabled", result.Added[count-1].Enabled, true)
		equal(t, "its body", s.view("s399", "").Body, "Skill 399.")
		if done != total || total == 0 || s.puts.Load() > 10 {
			t.Errorf("progress ended at %d of %d, after %d uploads", done, total, s.puts.Load())
		}
	}
}

func TestShippedPlugins(t *testing.T) {
	s := newServer(t)
	for start := range 2 {
		puts := s.puts.Load()
		result, err := load.AddFS(t.Context(), s.library(), builtin.Plugins(), "builtin", load.Options{Shipped: true})
		check(t, err)
		equal(t, "diagnostics", result.Diagnostics, []load.Diagnostic{})
		equal(t, "something was uploaded and added", s.puts.Load() > puts && len(result.Added) > 0, start == 0)
	}
	_, err := s.state.Template("ann", "deep-research")
	check(t, err)
}

func TestAFileThatChangesIsNotInstalledUnderItsOldDigest(t *testing.T) {
	s := newServer(t)
	dir := files{"a/SKILL.md": skill("a"), "a/data": strings.Repeat("1", 1<<20)}.at(t, "a")
	to := s.library()
	to.Plan = func(_ context.Context, c library.Install) ([]library.Prospect, error) {
		files{"data": strings.Repeat("2", 1<<20)}.write(t, dir)
		return s.state.Plan(c)
	}
	_, err := load.AddPath(t.Context(), to, dir, load.Options{})
	wantProblem(t, err, problem.Conflict, "changed while")
	equal(t, "events", len(s.log), 0)
}

func TestView(t *testing.T) {
	s := newServer(t)
	s.add(files{
		"a/SKILL.md": skill("a"), "a/refs/x.md": "\ufeffNotes.", "a/logo.png": "\x89PNG\x00", "a/latest": "-> refs", "a/loop": "-> loop",
		"a/big.txt":  strings.Repeat("x", 1<<20+1),
		"b/SKILL.md": skill("b"), "b/secret.md": "b's", "c/SKILL.md": skill("c", "ankole-runtime: background_job"),
		"kit/plugin.json": "{}", "kit/shared.md": "Shared.", "kit/skills/d/SKILL.md": skill("d"), "kit/skills/e/SKILL.md": skill("e"),
	}.at(t, "."), load.Options{})
	s.do(library.AddLesson{ID: "1", Skill: "b", Text: "Mind\nthe gap."})
	view := s.view("b", "")
	equal(t, "text", view.Text(), "Do b.\n\n## Lessons\n\n- "+view.Lessons[0].Added.UTC().Format("2006-01-02")+
		": Mind\n  the gap.\n\n## Files\n\nScripts find these in $SKILL_DIR.\n\n- secret.md\n")
	equal(t, "files", s.view("a", "").Files, []string{"big.txt", "latest", "logo.png", "loop", "refs/x.md"})
	equal(t, "through a link", s.view("a", "./latest/x.md").Text(), "Notes.")
	equal(t, "bytes", s.view("a", "logo.png").Data, []byte("\x89PNG\x00"))
	equal(t, "elsewhere in the plugin", s.view("d", "../../shared.md").Content, "Shared.")
	equal(t, "in a sibling", s.view("d", "../e/SKILL.md").Content, skill("e"))

	s.do(library.SwitchSkill{Name: "e", To: library.Disable})
	for _, c := range []struct {
		name, file string
		code       problem.Code
		cause      string
	}{
		{"c", "../0/secret.md", problem.Invalid, "outside"}, // b and c share a pack
		{"a", "latest/../../b/secret.md", problem.Invalid, "outside"},
		{"a", "/refs/x.md", problem.Invalid, "outside"},
		{"a", "loop", problem.Invalid, "outside"},
		{"d", "../../../b/secret.md", problem.Invalid, "outside"},
		{"d", "../e/SKILL.md", problem.Disabled, "kit:e"},
		{"a", "refs/y.md", problem.NotFound, `did you mean "refs/x.md"`},
		{"a", "refs", problem.NotFound, "no file"},
		{"a", "big.txt", problem.TooLarge, "1MiB"},
	} {
		_, err := s.tryView(library.ViewSkill{Name: c.name, File: c.file})
		wantProblem(t, err, c.code, c.cause)
	}
	routed, err := s.tryView(library.ViewSkill{Viewer: library.Viewer{Surface: library.Main}, Name: "c", File: "SKILL.md"})
	check(t, err)
	equal(t, "a route", fmt.Sprint(routed.Route.Action, routed.Body, routed.Content), "create_job")
}

func TestDraft(t *testing.T) {
	s := newServer(t)
	dir := files{"a/SKILL.md": skill("a"), "a/run.sh": "true", "a/inner/SKILL.md": skill("inner"), "b/SKILL.md": skill("b")}.at(t, ".")
	check(t, os.Chmod(filepath.Join(dir, "a/run.sh"), 0o755))
	version, _, err := load.Draft(t.Context(), s, filepath.Join(dir, "a"), nil)
	check(t, err)
	tree, err := workspace.Load(t.Context(), s, version.Pack)
	check(t, err)
	script, _ := tree.Lookup(filepath.Join(version.Root, version.Dir, "run.sh"))
	equal(t, "the draft", fmt.Sprint(version.Name, " ", script.Mode, " ", len(s.log)), "a -rwxr-xr-x 0")
	_, _, err = load.Draft(t.Context(), s, dir, nil)
	wantProblem(t, err, problem.Invalid, "exactly one")
}

func TestPromptsOfAnyLength(t *testing.T) {
	s := newServer(t)
	for _, text := range []string{"Be brief.", strings.Repeat("Be thorough.", 30_000)} {
		prompt, err := load.StorePrompt(t.Context(), s, []byte("\ufeff"+text+"\n"))
		check(t, err)
		s.do(library.SetAgent{Agent: "ann", Prompt: prompt})
		read, err := s.Prompt(t.Context(), s.state.Profile("ann").Stored)
		check(t, err)
		equal(t, "the prompt comes back", read == text, true)
	}
}
