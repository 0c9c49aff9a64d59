package research

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/kraal/kraal/library/builtin"
)

const (
	crashQuestion = "How does a job survive a worker crash?"
	crashAnswer   = "When a worker dies, its lease runs out and the job resumes from the last checkpoint."
	jobsPage      = "# Jobs\n\nA job is queued until it is claimed.\n\n## Recovery\n\n" + crashAnswer + "\n"
	gardenPage    = "# Garden\n\nThe greenhouse is watered at dawn.\n"
)

type files map[string]string

// job is a workspace as a worker lays it out: the template, then the inputs.
type job struct {
	t testing.TB
	*os.Root
	template fs.FS
}

func newJob(t testing.TB, inputs files) job {
	t.Helper()
	template, err := fs.Sub(builtin.Plugins(), "deep-research/workspace-template")
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, template))
	root, err := os.OpenRoot(dir)
	must(t, err)
	t.Cleanup(func() { must(t, root.Close()) })
	for name, text := range inputs {
		must(t, root.RemoveAll(name))
		must(t, writeFile(root, name, []byte(text)))
	}
	return job{t, root, template}
}

// research runs the three steps, and returns the report.
func (j job) research(question string) string {
	j.t.Helper()
	_, err := collect(j.Root, j.template, question)
	must(j.t, err)
	_, err = brief(j.Root, question)
	must(j.t, err)
	_, err = check(j.Root)
	must(j.t, err)
	return j.read(j.register().Report)
}

func (j job) register() *register {
	j.t.Helper()
	r, err := loadRegister(j.Root)
	must(j.t, err)
	return r
}

func (j job) read(name string) string {
	j.t.Helper()
	data, err := j.ReadFile(name)
	must(j.t, err)
	return string(data)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func wantText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestExitStatus(t *testing.T) {
	j := newJob(t, files{"jobs.md": jobsPage})
	t.Chdir(j.Name())
	t.Setenv("JOB_TASK", crashQuestion)
	for _, c := range []struct {
		args []string
		want int
	}{
		{nil, 2},
		{[]string{"collect"}, 2},
		{[]string{"brief"}, 1},
		{[]string{"collect", "missing"}, 1},
		{[]string{"collect", t.TempDir()}, 0},
		{[]string{"check"}, 1},
		{[]string{"brief"}, 0},
		{[]string{"check"}, 0},
	} {
		if got := Main(c.args); got != c.want {
			t.Errorf("%q exited with %d, want %d", c.args, got, c.want)
		}
	}
}
