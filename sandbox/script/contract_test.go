package script

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/sandbox/mcporter"
	"github.com/kraal/kraal/workspace"
)

func TestMain(m *testing.M) {
	sandbox.Init(map[string]sandbox.Tool{"mcporter": mcporter.Main, "test-mcp-server": stdioServer})
	os.Exit(m.Run())
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// files maps paths to contents.
type files = map[string]string

// worker is a real sandbox, blob store and workspace cache.
type worker struct {
	box   *sandbox.Sandbox
	store events.Store
	cache *workspace.Cache
}

func newWorker(t testing.TB, tier sandbox.Tier) *worker {
	dir := t.TempDir()
	box, err := sandbox.New(sandbox.Config{Mode: string(tier), Dir: filepath.Join(dir, "sandbox"), Hidden: []string{dir}})
	check(t, err)
	t.Cleanup(func() { check(t, box.Close()) })
	if _, err := box.Layout(); problem.Is(err, problem.Unavailable) {
		t.Skip(err)
	}
	var owner *workspace.Owner
	if uid, gid, foreign := box.Owner(); foreign {
		owner = &workspace.Owner{UID: uid, GID: gid}
	}
	w := &worker{box: box, store: streamtest.Blobs(t)}
	w.cache, err = workspace.NewCache(filepath.Join(dir, "work"), w.store, owner)
	check(t, err)
	t.Cleanup(func() { check(t, w.cache.Close()) })
	return w
}

func (w *worker) pack(t testing.TB, content files) workspace.Pack {
	b := workspace.NewBuilder()
	for name, text := range content {
		check(t, b.AddBytes(name, []byte(text)))
	}
	pack, err := b.Upload(t.Context(), w.store)
	check(t, err)
	return pack
}

// job is a workspace on a worker, for one test.
type job struct {
	*testing.T
	*worker
	folder *workspace.Folder
	steps  int
}

// step is how a step ended, and what it printed.
type step struct {
	Result
	t              *testing.T
	stdout, stderr string
}

// cases are the contract's rules, each tried on a new job.
type cases map[string]func(*job)

func TestContract(t *testing.T) {
	groups := map[string]cases{
		"environment":   environmentCases(),
		"interpreter":   interpreterCases(),
		"workingFolder": workingFolderCases(),
		"argument":      argumentCases(),
		"output":        outputCases(),
		"failure":       failureCases(),
		"secret":        secretCases(),
		"network":       networkCases(),
		"mcp":           mcpCases(),
	}
	for _, tier := range []sandbox.Tier{sandbox.Namespace, sandbox.Landlock} {
		t.Run(string(tier), func(t *testing.T) {
			t.Parallel()
			w := newWorker(t, tier)
			for _, group := range slices.Sorted(maps.Keys(groups)) {
				for _, name := range slices.Sorted(maps.Keys(groups[group])) {
					t.Run(group+"/"+name, func(t *testing.T) {
						folder, err := w.cache.Open(t.Context(), workspace.Spec{})
						check(t, err)
						defer func() { check(t, folder.Close()) }()
						groups[group][name](&job{T: t, worker: w, folder: folder})
					})
				}
			}
		})
	}
}

func (j *job) needs(program string) {
	if _, err := j.box.LookPath(program); err != nil {
		j.Skip(err)
	}
}

func (j *job) skill(content files) Skill {
	root, err := j.cache.Package(j.Context(), j.pack(j, content))
	check(j, err)
	return Skill{Name: "demo", Root: root, Dir: "."}
}

// run runs a step and saves its checkpoint.
func (j *job) run(req Request) step {
	j.Helper()
	var stdout, stderr strings.Builder
	j.steps++
	req.Folder, req.Run, req.Stdout, req.Stderr = j.folder, j.steps, &stdout, &stderr
	result, err := Run(j.Context(), j.box, req)
	check(j, err)
	_, err = j.folder.Checkpoint(j.Context(), result.Changes)
	check(j, err)
	return step{result, j.T, stdout.String(), stderr.String()}
}

// script runs the file main.sh of a skill with the given content.
func (j *job) script(content files, args ...string) step {
	j.Helper()
	return j.run(Request{Skills: []Skill{j.skill(content)}, Script: "main.sh", Args: args})
}

func (j *job) shell(command string) step {
	j.Helper()
	return j.run(Request{Shell: command})
}

// prints requires the step to have succeeded with the given output.
func (s step) prints(want string) step {
	s.t.Helper()
	if s.Failure != nil {
		s.t.Fatalf("%s (%s)\n%s%s", s.Failure, s.Failure.Hint, s.stdout, s.stderr)
	}
	equal(s.t, strings.TrimSpace(s.stdout), want)
	return s
}

// fails requires a failure whose message and hint hold the given texts.
func (s step) fails(message, hint string) step {
	s.t.Helper()
	if s.Failure == nil || !strings.Contains(s.Failure.Message, message) || !strings.Contains(s.Failure.Hint, hint) {
		s.t.Fatalf("got the failure %#v, want %q and %q\n%s%s", s.Failure, message, hint, s.stdout, s.stderr)
	}
	return s
}

func (s step) yields(want ...string) step {
	s.t.Helper()
	var got []string
	for _, e := range s.Changes {
		if e.Artifact {
			got = append(got, e.Path)
		}
	}
	equal(s.t, got, want)
	return s
}
