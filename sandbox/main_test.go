package sandbox

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/sandbox/internal/slot"
)

func TestMain(m *testing.M) {
	Init(map[string]Tool{"probe": probe, "worker": worker})
	os.Exit(m.Run())
}

// small limits are quick to reach. Every hog in these tests stops by itself at
// a few times the limit, so a broken guard cannot harm the machine.
var small = Limits{
	Time: userfile.Duration(30 * time.Second), Memory: 128 << 20, Processes: 48, Disk: 8 << 20, Output: 1 << 20,
}

// bench is a sandbox, and folders on the host for its scripts to try.
type bench struct {
	*Sandbox
	tier      Tier
	shown     string // a folder listed among the interpreters
	installed string // a folder within shown, that belongs to scripts
	data      string // the data folder, which lies within shown
}

func newBench(t testing.TB, config Config) *bench {
	t.Helper()
	b := &bench{shown: tempDir(t)}
	b.data = filepath.Join(b.shown, "var", "data")
	write(t, filepath.Join(b.shown, "var", "public"), "public")
	write(t, filepath.Join(b.data, "key"), "secret")
	config.Dir, config.Hidden = filepath.Join(b.data, "sandbox"), []string{b.data}
	config.Interpreters = append(config.Interpreters, b.shown)
	config.Limits = cmp.Or(config.Limits, small)
	var err error
	b.Sandbox, err = New(config)
	must(t, err)
	t.Cleanup(func() { must(t, errors.Join(b.Close(), slot.RemoveAll(b.data))) })
	b.installed = b.folder(t, b.shown, map[string]string{"file": "text"})
	site, err := b.ready()
	if none, ok := errors.AsType[noTierError](err); ok {
		if os.Getenv("KRAAL_TEST_ALL_TIERS") != "" {
			t.Fatal(none)
		}
		t.Skip(none)
	}
	must(t, err)
	b.tier = site.tier
	return b
}

// folder makes a folder that belongs to scripts, so that its permissions are
// never what stops them. Those that scripts are given lie in a private one.
func (b *bench) folder(t testing.TB, parent string, files map[string]string) string {
	t.Helper()
	dir, err := os.MkdirTemp(parent, "")
	must(t, err)
	for name, text := range files {
		write(t, filepath.Join(dir, name), text)
	}
	uid, gid, _ := b.Owner()
	must(t, filepath.WalkDir(dir, func(path string, _ os.DirEntry, err error) error {
		return cmp.Or(err, os.Lchown(path, uid, gid))
	}))
	return dir
}

// shell is a script in a new workspace, its first folder, with a skill.
func (b *bench) shell(t testing.TB, script string, env ...string) Command {
	t.Helper()
	layout, err := b.Layout()
	must(t, err)
	private, err := os.MkdirTemp(b.data, "")
	must(t, err)
	workspace := Folder{Host: b.folder(t, private, nil), At: "/workspace", Writable: true}
	skill := Folder{Host: b.folder(t, private, map[string]string{"SKILL.md": "skill"}), At: "/skills/demo"}
	return Command{
		Args: []string{"sh", "-ec", script}, Dir: layout.Path(workspace), Folders: []Folder{workspace, skill}, Layout: layout,
		Env: append(env, "SKILL="+layout.Path(skill), "SHOWN="+b.shown, "DATA="+b.data, "GORACE=atexit_sleep_ms=0"),
	}
}

// run returns c's result, and its stdout and stderr together.
func (b *bench) run(t testing.TB, c Command) (Result, string) {
	t.Helper()
	var output strings.Builder
	c.Stdout, c.Stderr = &output, &output
	result, err := b.Run(t.Context(), c)
	must(t, err)
	return result, strings.TrimSpace(output.String())
}

// expect runs c, which must succeed and print want.
func (b *bench) expect(t testing.TB, c Command, want string) {
	t.Helper()
	if result, got := b.run(t, c); got != want || result.ExitCode != 0 || result.Exceeded != nil {
		t.Errorf("exit status %d, limit %v, output:\n%s\nwant:\n%s", result.ExitCode, result.Exceeded, got, want)
	}
}

// need skips a test of a program that the sandbox does not have.
func (b *bench) need(t *testing.T, program string) {
	t.Helper()
	if _, err := b.LookPath(program); err != nil {
		t.Skip(err)
	}
}

func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, cmp.Or(err, os.Chmod(dir, 0o755)))
	return dir
}

func write(t testing.TB, path, text string) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	must(t, os.WriteFile(path, []byte(text), 0o755))
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
