package builtin_test

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/builtin"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/library/research"
	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/sandbox/script"
	"github.com/kraal/kraal/workspace"
)

const examples = "../../examples/skills"

func TestMain(m *testing.M) {
	sandbox.Init(map[string]sandbox.Tool{"kraal-research": research.Main})
	os.Exit(m.Run())
}

func TestShippedContentPassesLint(t *testing.T) {
	for _, path := range []string{"plugins", examples} {
		diagnostics, err := load.Lint(path, nil)
		must(t, err)
		for _, d := range diagnostics {
			if d.Level != load.Note {
				t.Error(d)
			}
		}
	}
}

func TestDeepResearchWorkflow(t *testing.T) {
	plugin, err := fs.Sub(builtin.Plugins(), "deep-research")
	must(t, err)
	template, err := fs.Sub(plugin, "workspace-template")
	must(t, err)
	data, err := fs.ReadFile(plugin, "workflow.yaml")
	must(t, err)
	var workflow struct {
		Steps  []library.Step `yaml:"steps"`
		Checks []library.Step `yaml:"checks"`
	}
	must(t, userfile.YAML("workflow.yaml", data, &workflow))

	j := newJob(t, plugin, template, "AGENTS.md", "A job resumes from its last checkpoint when a worker dies.")
	for _, step := range slices.Concat(workflow.Steps, workflow.Checks) {
		j.run("skills/"+strings.TrimPrefix(step.Skill, "deep-research:"), step.Script, step.Args...)
	}
	const want = "Collected 1 source\nQuoted 1 of 1 passage in report/report.md\nChecked 1 quotation against 1 source, unchanged since collection\n"
	if j.output.String() != want || !slices.Equal(j.artifacts, []string{"report/report.md"}) {
		t.Errorf("the artifacts are %q, and the output:\n%s", j.artifacts, &j.output)
	}
}

func TestExampleSkill(t *testing.T) {
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("the example needs python3")
	}
	j := newJob(t, os.DirFS(examples+"/csv-tools"), nil, "sales.csv", "\ufeffregion,units\r\nnorth,3\r\nsouth,\r\n\r\n7,5\r\n")
	j.run(".", "scripts/profile.py", "sales.csv")
	if !slices.Equal(j.artifacts, []string{"runs/1/profile.json"}) {
		t.Fatalf("the artifacts are %q", j.artifacts)
	}
	profile, err := j.folder.Root().ReadFile(j.artifacts[0])
	must(t, err)
	const want = `{"rows":3,"columns":[{"name":"region","empty":0},{"name":"units","empty":1,"min":3.0,"max":5.0,"mean":4.0}]}`
	if got := strings.Join(strings.Fields(string(profile)), ""); got != want {
		t.Errorf("got %s", got)
	}
}

// job runs one package's scripts in a real sandbox, as a worker would.
type job struct {
	t         *testing.T
	box       *sandbox.Sandbox
	folder    *workspace.Folder
	root      string // of the package
	output    strings.Builder
	artifacts []string
}

func newJob(t *testing.T, content, template fs.FS, inputName, input string) *job {
	dir := t.TempDir()
	box, err := sandbox.New(sandbox.Config{Dir: filepath.Join(dir, "sandbox")})
	must(t, err)
	t.Cleanup(func() { must(t, box.Close()) })
	if _, err := box.Layout(); problem.Is(err, problem.Unavailable) {
		t.Skip(err)
	}
	var owner *workspace.Owner
	if uid, gid, foreign := box.Owner(); foreign {
		owner = &workspace.Owner{UID: uid, GID: gid}
	}
	store := streamtest.Blobs(t)
	cache, err := workspace.NewCache(filepath.Join(dir, "work"), store, owner)
	must(t, err)
	t.Cleanup(func() { must(t, cache.Close()) })

	inputs := workspace.NewBuilder()
	must(t, inputs.AddBytes(inputName, []byte(input)))
	inputPack, err := inputs.Upload(t.Context(), store)
	must(t, err)
	j := &job{t: t, box: box}
	j.root, err = cache.Package(t.Context(), upload(t, store, content))
	must(t, err)
	j.folder, err = cache.Open(t.Context(), workspace.Spec{Template: upload(t, store, template), Packs: []workspace.Pack{inputPack}})
	must(t, err)
	t.Cleanup(func() { must(t, j.folder.Close()) })
	return j
}

func upload(t *testing.T, store events.Store, content fs.FS) workspace.Pack {
	if content == nil {
		return workspace.Pack{}
	}
	b := workspace.NewBuilder()
	must(t, b.AddFS(content, ".", nil))
	pack, err := b.Upload(t.Context(), store)
	must(t, err)
	return pack
}

func (j *job) run(skill, name string, args ...string) {
	result, err := script.Run(j.t.Context(), j.box, script.Request{
		Folder: j.folder, Run: 1, Task: "How does a job survive a worker crash?",
		Skills: []script.Skill{{Name: skill, Root: j.root, Dir: skill}}, Script: name, Args: args,
		Stdout: &j.output, Stderr: &j.output,
	})
	must(j.t, err)
	if result.Failure != nil {
		j.t.Fatalf("%v\n%s", result.Failure, &j.output)
	}
	for _, change := range result.Changes {
		if change.Artifact {
			j.artifacts = append(j.artifacts, change.Path)
		}
	}
	_, err = j.folder.Checkpoint(j.t.Context(), result.Changes)
	must(j.t, err)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
