package load

import (
	"archive/zip"
	"bytes"
	"io/fs"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kraal/kraal/library"
)

const fuzzSkill = "---\nname: a\ndescription: Use when: asked\ntags: [x, y]\nmetadata: {k: &v 1, l: *v}\n---\nBody"

// checkParse holds any tree to what loading promises: the library accepts each
// package, and a skill that is in none has a diagnostic.
func checkParse(t *testing.T, root *node) []*candidate {
	packages, found, err := parse(root, nil)
	if err != nil {
		t.Fatal(err)
	}
	accounted := map[string]bool{}
	for _, d := range found.sorted() {
		accounted[d.Path] = true
	}
	for _, c := range packages {
		c.Root, c.Pack.Size = ".", 1
		for _, k := range c.Skills {
			accounted[c.dir.at(k.Dir).skillFile().shown] = true
		}
		if _, err := (library.Install{Packages: []library.Package{c.Package}}).Decide(library.NewState(), time.Time{}); err != nil {
			t.Errorf("the library refuses %+v: %v", c.Package, err)
		}
	}
	for n := range root.all(nil) {
		if file := n.skillFile(); file != nil && !accounted[file.shown] {
			t.Errorf("%s vanished", file.shown)
		}
	}
	return packages
}

func parseFiles(t *testing.T, contents map[string]string) []*candidate {
	fsys := fstest.MapFS{}
	for name, content := range contents {
		fsys[name] = &fstest.MapFile{Data: []byte(content)}
	}
	root, err := openFS(fsys, "root")
	if err != nil {
		t.Fatal(err)
	}
	return checkParse(t, root)
}

func FuzzSkill(f *testing.F) {
	f.Add(fuzzSkill)
	f.Add("\ufeff\r\n--- \r\ndescription: >\r\n  x\r\nankole-runtime: main\r\n...")
	f.Fuzz(func(t *testing.T, text string) { parseFiles(t, map[string]string{"a/SKILL.md": text}) })
}

// Whatever stands above it, a line that disables a skill disables it.
func FuzzRestriction(f *testing.F) {
	f.Add("license: a: b\ntags:\n\t- x")
	f.Add("license: 'unclosed")
	f.Fuzz(func(t *testing.T, above string) {
		if strings.Contains(above, "---") || strings.Contains(above, "...") {
			t.Skip("the frontmatter may end before the line")
		}
		for _, c := range parseFiles(t, map[string]string{"a/SKILL.md": "---\ndescription: x\n" + above + "\ndefault_enabled: false\n---\n"}) {
			if !c.Skills[0].Off {
				t.Error("the skill is on")
			}
		}
	})
}

func FuzzPlugin(f *testing.F) {
	f.Add(`{"name": "p", "skills": ["more"], "mcpServers": {"s": {"url": "x"}}}`,
		`{"plugins": [{"name": "m", "source": "./", "skills": ["q/a"]}, {"name": "n", "source": {"source": "local", "path": "p"}}]}`,
		"description: x\nscript: run\nparameters: {type: object}", "skills: [a]\ntools: t", "steps: [{skill: a, script: SKILL.md}]")
	f.Fuzz(func(t *testing.T, manifest, marketplace, tool, agent, workflow string) {
		parseFiles(t, map[string]string{
			"p/plugin.json": manifest, "marketplace.json": marketplace, "p/workflow.yaml": workflow,
			"p/tools/t/tool.yaml": tool, "p/tools/t/run": "", "p/ai-employees/e/agent.yaml": agent,
			"p/skills/a/SKILL.md": fuzzSkill, "p/more/b/SKILL.md": fuzzSkill, "q/a/SKILL.md": fuzzSkill,
		})
	})
}

// FuzzArchive varies the names and kinds of entries, which archive/zip leaves to us.
func FuzzArchive(f *testing.F) {
	f.Add("a/SKILL.md\na/b/SKILL.md\na/l>b\n__MACOSX/._a\na\\c\\")
	f.Add("plugin.json\nskills/a/SKILL.md\nworkspace-template/x\nsrc/ai/ai-employees/e/prompt.md\nskills/b/skills.md>../a/SKILL.md")
	f.Fuzz(func(t *testing.T, entries string) {
		var archive bytes.Buffer
		w := zip.NewWriter(&archive)
		for entry := range strings.SplitSeq(entries, "\n") {
			name, content, isLink := strings.Cut(entry, ">")
			header := &zip.FileHeader{Name: name}
			if isLink {
				header.SetMode(fs.ModeSymlink)
			} else if isSkillFile(name[strings.LastIndexAny(name, `/\`)+1:]) {
				content = fuzzSkill
			}
			if file, err := w.CreateHeader(header); err == nil {
				_, _ = file.Write([]byte(content)) // a folder takes no content
			}
		}
		root := &node{shown: "a.zip", source: "a.zip", mode: fs.ModeDir, unnamed: true}
		if w.Close() == nil && listArchive(root, archive.Bytes()) == nil {
			checkParse(t, root)
		}
	})
}
