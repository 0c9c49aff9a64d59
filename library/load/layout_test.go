package load_test

import (
	"path/filepath"
	"testing"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/workspace"
)

func TestLayouts(t *testing.T) {
	const manifest = `{"name": "kit"}`
	a, b := skill("a"), skill("b")
	for name, c := range map[string]struct {
		files files
		added []string
		says  []string // the parts of one diagnostic
	}{
		"plain manifest":  {files: files{"plugin.json": manifest, "skills/a/SKILL.md": a}, added: []string{"kit:a"}},
		"codex manifest":  {files: files{".codex-plugin/plugin.json": manifest, "skills/a/SKILL.md": a}, added: []string{"kit:a"}},
		"claude manifest": {files: files{".claude-plugin/plugin.json": "\ufeff" + manifest, "skills/a/SKILL.md": a}, added: []string{"kit:a"}},
		"skills at paths of the manifest's": {
			files: files{".codex-plugin/plugin.json": `{"name": "kit", "skills": ["./more/", "../x"]}`, "skills/a/SKILL.md": a, "more/b/SKILL.md": b},
			added: []string{"kit:a", "kit:b"}, says: []string{"plugin.json:1", `"../x" is not in the plugin's folder`},
		},
		"a plugin that is one skill": {files: files{".claude-plugin/plugin.json": manifest, "SKILL.md": a}, added: []string{"kit:a"}},
		"no skills folder":           {files: files{".claude-plugin/plugin.json": manifest, "a/SKILL.md": a}, added: []string{"kit:a"}},
		"another program's plugin.json": {
			files: files{"a/SKILL.md": a, "a/assets/plugin.json": manifest, "a/assets/tools/x": "", "web/plugin.json": manifest, "web/b/SKILL.md": b},
			added: []string{"a", "b"},
		},
		"marketplace selections": {
			files: files{
				".claude-plugin/marketplace.json": `{"plugins": [{"name": "one", "source": "./", "skills": ["./skills/a"]},
					{"name": "two", "source": "./", "skills": ["./skills/b"]}, {"name": "far", "source": {"source": "github", "repo": "x/y"}}]}`,
				"skills/a/SKILL.md": a, "skills/b/SKILL.md": b, "template/SKILL.md": skill("c"),
			},
			added: []string{"c", "one:a", "two:b"}, says: []string{"marketplace.json:2", `"far"`, "downloads nothing"},
		},
		"marketplace folders": {
			files: files{
				".agents/plugins/marketplace.json": `{"metadata": {"pluginRoot": "./p"}, "plugins": [{"name": "entry", "source": "x"},
					{"name": "other", "source": {"source": "local", "path": "./p/y"}}, {"name": "out", "source": "../.."}]}`,
				"p/x/skills/a/SKILL.md": a, "p/y/.codex-plugin/plugin.json": manifest, "p/y/skills/a/SKILL.md": a,
			},
			added: []string{"entry:a", "kit:a"}, says: []string{`"out"`, "not a folder here"},
		},
		"nested and hidden": {
			files: files{"a/SKILL.md": a, "a/web/b/SKILL.md": b, ".agents/skills/c/SKILL.md": skill("c"), ".git/d/SKILL.md": skill("d")},
			added: []string{"a", "b", "c"},
		},
		"odd names": {
			files: files{"a/SKILL.md": skill("Chart Generator"), "b/SKILL.md": skill("sdk/linux")},
			added: []string{"Chart Generator", "sdk-linux"}, says: []string{"b/SKILL.md:2", `called "sdk-linux"`},
		},
		"one name twice": {
			files: files{"a copy/SKILL.md": a + "More.", "z/a/SKILL.md": a},
			added: []string{"a", "a copy"}, says: []string{"a copy/SKILL.md", "z/a/SKILL.md is also called"},
		},
		"one name twice, and no other": {
			files: files{"x/a/SKILL.md": a, "y/a/SKILL.md": a + "More."},
			added: []string{"a"}, says: []string{"y/a/SKILL.md", "error", "left out"},
		},
		"one name twice in a plugin": {
			files: files{"plugin.json": manifest, "skills/a/SKILL.md": a, "skills/a/web/SKILL.md": a},
			added: []string{"kit:a", "kit:a-web"}, says: []string{"a/web/SKILL.md", `called "a-web"`},
		},
		"a copy for another tool": {
			files: files{".claude/skills/a/SKILL.md": a, "skills/a/SKILL.md": a},
			added: []string{"a"}, says: []string{".claude/skills/a/SKILL.md", "note", "exact copy"},
		},
		"a plugin's fixture": {
			files: files{"plugin.json": manifest, "skills/a/SKILL.md": a, "fixtures/b/SKILL.md": b},
			added: []string{"kit:a"}, says: []string{"fixtures/b/SKILL.md", "outside the skills folder"},
		},
		"a dependency's skill": {
			files: files{"a/SKILL.md": a, "a/node_modules/b/SKILL.md": b}, added: []string{"a"}, says: []string{"b/SKILL.md", "node_modules"},
		},
		"a broken manifest": {
			files: files{"p/plugin.json": `{"name": `, "p/skills/b/SKILL.md": b, "a/SKILL.md": a},
			added: []string{"a"}, says: []string{"p/skills/b/SKILL.md", "error", "is refused"},
		},
		"links": {
			files: files{"../far/b/SKILL.md": b, "a/SKILL.md": a, "b": "-> ../far/b", "all": "-> ../far", "loop": "-> ."},
			added: []string{"a", "b"}, says: []string{"all", "not followed"},
		},
		"a skill linked into a plugin": {
			files: files{"../far/a/SKILL.md": a, "plugin.json": manifest, "skills/a": "-> ../../far/a", "skills/up": "-> .."}, added: []string{"kit:a"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newServer(t)
			result := s.add(c.files.write(t, filepath.Join(t.TempDir(), "root")), load.Options{})
			equal(t, "added", names(result.Added), c.added)
			for _, name := range c.added {
				equal(t, "the view of "+name+" has a body", s.view(name, "").Body != "", true)
			}
			if c.says != nil {
				wantDiagnostic(t, result.Diagnostics, c.says...)
			}
		})
	}
}

func TestASelectionHoldsOnlyItsOwnSkills(t *testing.T) {
	dir := files{
		".claude-plugin/marketplace.json": `{"plugins": [{"name": "one", "source": ".", "skills": "a"}, {"name": "two", "source": ".", "skills": "b"}]}`,
		"a/SKILL.md":                      skill("a"), "b/SKILL.md": skill("b"), "shared.md": "For all.",
	}.at(t, ".")
	s := newServer(t)
	s.add(dir, load.Options{})
	equal(t, "a shared file", s.view("a", "../shared.md").Content, "For all.")
	files{"b/more.md": "More."}.write(t, dir)
	equal(t, "unchanged", s.add(dir, load.Options{}).Unchanged, []string{"one"})
}

func TestTemplateAndServers(t *testing.T) {
	plugin := files{
		"plugin.json": `{"name": "kit", "description": "A kit."}`, "skills/a/SKILL.md": skill("a"), "skills/a/run.sh": "true",
		"workspace-template/AGENTS.md": "Read me.", "workspace-template/.agents/skills/b/SKILL.md": skill("b"),
		"workflow.yaml": "steps:\n  - {skill: a, script: run.sh}\nchecks:\n  - {run: 'true', skills: [a, other]}\n",
	}
	s := newServer(t)
	for agent, servers := range map[string]string{"wrapped": `{"mcpServers": {"docs": {"url": "x"}}}`, "bare": `{"$schema": "x", "docs": {"url": "x"}}`} {
		plugin[".mcp.json"] = servers
		equal(t, "added", names(s.add(plugin.at(t, "."), load.Options{Agent: agent}).Added), []string{"kit:a"})
		info, err := s.state.Plugin(agent, "kit")
		check(t, err)
		equal(t, "servers", info.Servers, []string{"docs"})
	}
	template, err := s.state.Template("bare", "kit")
	check(t, err)
	equal(t, "steps", template.Steps, []library.Step{{Skill: "kit:a", Script: "run.sh"}})
	equal(t, "checks", template.Checks, []library.Step{{Run: "true", Skills: []string{"kit:a", "other"}}})
	tree, err := workspace.Load(t.Context(), s, template.Pack)
	check(t, err)
	if _, ok := tree.Lookup("AGENTS.md"); !ok {
		t.Errorf("the template holds %v", tree.Entries())
	}

	for workflow, cause := range map[string]string{"check: []": `did you mean "checks"`, "checks: [{skill: a, script: no.sh}]": `check 1: skill "kit:a" has no script`} {
		plugin["workflow.yaml"] = workflow
		wantDiagnostic(t, s.add(plugin.at(t, "."), load.Options{Replace: true}).Diagnostics, "workflow.yaml", "error", cause)
		_, err = s.state.Template("ann", "kit")
		wantProblem(t, err, problem.Invalid, "no workspace-template")
	}
}

func TestToolsAndAgentsByPlacement(t *testing.T) {
	const tool = "description: Does it.\nscript: run.sh\n"
	for _, base := range []string{"", "src/ai/"} {
		plugin := files{}
		for name, content := range map[string]string{
			"tools/clock/tool.yaml":  tool + "permission: Allow\nparameters: {properties: {zone: {type: string}}}\n",
			"tools/mail/tool.yaml":   tool + "permission: alow\nscope: specified\n",
			"tools/wipe/tool.yaml":   tool + "scope: everyone\n",
			"tools/broken/tool.yaml": "description: Does it.\nscript: ../clock/run.sh\n",

			"skills/lookup/SKILLS.md":            skill("lookup", "tools: [Bash]"),
			"skills/lookup/tools/read/tool.yaml": tool,
			"skills/lookup/tools/old.ts":         "",

			"ai-employees/clerk/agent.yaml":           "nickname: Kim\nmodel: small\ntools: mail\nskils: []\n",
			"ai-employees/clerk/prompt.md":            "\ufeffYou file things.\n",
			"ai-employees/clerk/skills/file/SKILL.md": skill("file"),
			"ai-employees/clerk/tools/sort/tool.yaml": tool,
			"ai-employees/coder/index.ts":             "",
			"ai-employees/coder/prompt.md":            "You code.",
		} {
			if plugin["desk/"+base+name] = content; filepath.Base(name) == "tool.yaml" {
				plugin["desk/"+base+filepath.Dir(name)+"/run.sh"] = "cat"
			}
		}
		s := newServer(t)
		said := s.add(plugin.at(t, "desk"), load.Options{}).Diagnostics
		wantDiagnostic(t, said, "mail/tool.yaml:3", "each call needs approval")
		wantDiagnostic(t, said, "wipe/tool.yaml:3", "only an operator")
		wantDiagnostic(t, said, "broken/tool.yaml", "error", "not a file in its folder")
		wantDiagnostic(t, said, "old.ts", "needs NocoBase")
		wantDiagnostic(t, said, "coder/index.ts", "needs NocoBase")
		wantDiagnostic(t, said, "agent.yaml:4", `did you mean "skills"`)

		for agent, want := range map[string][]string{
			"clerk": {"You file things.", "desk:file", "desk:lookup", "desk:clock allow", "desk:mail ask", "desk:read ask", "desk:sort ask"},
			"coder": {"You code.", "desk:lookup", "desk:clock allow", "desk:read ask"},
		} {
			detail, err := s.state.Agent(agent)
			check(t, err)
			prompt, err := s.Prompt(t.Context(), detail.Stored)
			check(t, err)
			skills, err := s.state.Skills(library.ListSkills{Viewer: library.Viewer{Agent: agent}})
			check(t, err)
			got := append([]string{prompt}, names(skills)...)
			for _, tool := range detail.Tools {
				got = append(got, tool.Name+" "+tool.Permission)
			}
			equal(t, agent, got, want)
			spec, err := s.Tool(t.Context(), detail.Tools[0])
			check(t, err)
			equal(t, "the schema", string(spec.Parameters), `{"properties":{"zone":{"type":"string"}},"type":"object"}`)
		}
	}
}
