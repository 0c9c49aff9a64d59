package sandbox

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kraal/kraal/internal/problem"
)

func eachTier(t *testing.T, test func(t *testing.T, mode string)) {
	t.Helper()
	for _, tier := range []Tier{Namespace, Landlock} {
		t.Run(string(tier), func(t *testing.T) { test(t, string(tier)) })
	}
}

func hostProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	if err != nil {
		t.Skip(err)
	}
	return path
}

// TestInterpretersInAHomeFolder lays one out as version managers do: a shim on
// PATH that leads to a virtual environment at a project's root, and a Node
// that is reached through a link.
func TestInterpretersInAHomeFolder(t *testing.T) {
	home := tempDir(t)
	project := filepath.Join(home, "project")
	if out, err := exec.Command(hostProgram(t, "python3"), "-m", "venv", "--without-pip", project).CombinedOutput(); err != nil {
		t.Skipf("no venv: %v: %s", err, out)
	}
	packages, _ := filepath.Glob(project + "/lib/python*/site-packages")
	write(t, packages[0]+"/installed.py", "print('from the venv')")
	write(t, home+"/shims/python3", "#!/bin/sh\nexec "+project+"/bin/python3 \"$@\"\n")
	write(t, home+"/versions/v1/bin/node", "#!/bin/sh\n[ $1 = -e ] && printf '\\0%s' $0 || cat $NODE_PATH/global\n")
	write(t, home+"/versions/v1/lib/node_modules/global", "from npm")
	must(t, os.Symlink("versions/v1", home+"/current"))
	private := []string{home + "/.ssh/id", project + "/.env", project + "/share/notes", home + "/shims/other"}
	for _, path := range private {
		write(t, path, "secret")
	}
	t.Setenv("HOME", home)

	check := func(t *testing.T, config Config) {
		b := newBench(t, config)
		b.expect(t, b.shell(t, `python3 -c 'import installed'; python -c 'import installed'; node x; cat $PRIVATE 2>/dev/null || :`,
			"PRIVATE="+strings.Join(private, " ")), "from the venv\nfrom the venv\nfrom npm")
		for path, want := range map[string]bool{project + "/bin/python3": true, home + "/shims/python3": false} {
			if _, err := b.LookPath(path); (err == nil) != want {
				t.Errorf("LookPath(%s): %v", path, err)
			}
		}
	}
	eachTier(t, func(t *testing.T, mode string) {
		t.Run("configured", func(t *testing.T) {
			check(t, Config{Mode: mode, Interpreters: []string{"~/project", "~/current/bin/node"}})
		})
		t.Run("on PATH", func(t *testing.T) {
			t.Setenv("PATH", home+"/shims:"+home+"/current/bin:/usr/bin:/bin")
			check(t, Config{Mode: mode})
		})
	})
}

func TestUnusableInterpretersAreRefused(t *testing.T) {
	home := tempDir(t)
	t.Setenv("HOME", home)
	write(t, home+"/broken/python3", "#!/bin/sh\nexit 1\n")
	for _, entry := range []string{"no-such-program", "/no/such/folder", "~/", filepath.Dir(home), "~/broken/python3"} {
		s, err := New(Config{Dir: t.TempDir(), Interpreters: []string{entry}})
		must(t, err)
		if _, err := s.Layout(); !problem.Is(err, problem.Invalid) || !strings.Contains(err.Error(), entry) {
			t.Errorf("%s: error %v", entry, err)
		}
		must(t, s.Close())
	}
}

func TestRealPrograms(t *testing.T) {
	eachTier(t, func(t *testing.T, mode string) {
		b := newBench(t, Config{Mode: mode, Limits: Limits{Time: 4 * small.Time}})
		for _, c := range []struct {
			name, program, script, want string
			only                        Tier
		}{
			{name: "asyncio", program: "python3", want: "b'hi\\n'", script: `python3 -c '
import asyncio
async def main():
    await asyncio.to_thread(int)
    child = await asyncio.create_subprocess_exec("echo", "hi", stdout=-1)
    print((await child.communicate())[0])
asyncio.run(main())'`},
			{name: "shutil", program: "python3", want: "skill", script: `python3 -c '
import os, shutil, tempfile
os.symlink("copy", "link")
shutil.copytree(os.environ["SKILL"], "copy")
shutil.copytree(".", tempfile.mkdtemp() + "/again", symlinks=True)'; cat copy/SKILL.md`},
			{name: "multiprocessing", program: "python3", want: "[1, 2]", only: Namespace, script: `python3 -c '
import multiprocessing
with multiprocessing.Pool(2) as pool, multiprocessing.Manager() as manager:
    print(manager.list(pool.map(abs, [-1, -2])))'`},
			{name: "node", program: "node", want: "child\nthread", script: `node -e '
console.log(require("child_process").execSync("echo child").toString().trim());
new (require("worker_threads").Worker)("console.log(\"thread\")", {eval: true})'`},
			{name: "git", program: "git", want: "?? a", script: `git init -q; : >a; git status --short`},
			{name: "libreoffice", program: "soffice", want: "%PDF",
				script: `echo text >a.txt; soffice --headless --convert-to pdf a.txt >/dev/null 2>&1; head -c 4 a.pdf`},
		} {
			if c.only == "" || c.only == b.tier {
				t.Run(c.name, func(t *testing.T) {
					b.need(t, c.program)
					b.expect(t, b.shell(t, c.script), c.want)
				})
			}
		}
	})
}
