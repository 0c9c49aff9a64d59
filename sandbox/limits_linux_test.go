package sandbox

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/problem"
)

func testLimits(t *testing.T, b *bench) {
	const mib = `head -c 1048576 /dev/zero`
	inPrivate := map[Tier]string{Namespace: "memory", Landlock: "disk"}[b.tier]
	values := map[string]string{"memory": "128MiB", "processes": "48", "disk": "8MiB", "output": "1MiB"}
	for _, c := range []struct{ name, script, limit string }{
		{"a fork loop", `for i in $(seq 200); do sleep 10 & done; wait`, "processes"},
		{"a memory hog", `probe hold 384 10000`, "memory"},
		{"hogs that are each within the limit", `for i in 1 2 3; do probe hold 64 10000 & done; wait`, "memory"},
		{"a big file", `head -c 67108864 /dev/zero >big`, "disk"},
		{"a sparse file", `truncate -s 7M a b c`, "disk"},
		{"many files", `for i in $(seq 32); do ` + mib + ` >$i; done`, "disk"},
		{"many empty files", `seq 3000 | xargs touch`, "disk"},
		{"files in a barred folder", `mkdir -m 300 d; for i in $(seq 32); do ` + mib + ` >d/$i; done`, "disk"},
		{"deleted files", `exec 3>a 4>b; rm a b; for i in $(seq 6); do ` + mib + ` >&3; ` + mib + ` >&4; done; sleep 10`, "disk"},
		{"temporary files", `for i in $(seq 40); do head -c 7340032 /dev/zero >$TMPDIR/$i; done`, inPrivate},
		{"endless output", `yes | head -c 67108864; sleep 10`, "output"},
	} {
		t.Run(c.name, func(t *testing.T) {
			d := newDaemon()
			result, output := b.run(t, b.shell(t, d.script()+"; "+c.script))
			d.mustBeGone(t)
			e := result.Exceeded
			if e == nil || e.Code != problem.Limit || result.Receipt.Exceeded != c.limit ||
				!strings.HasSuffix(e.Message, c.limit+" limit of "+values[c.limit]) || !strings.Contains(e.Hint, "limits."+c.limit) {
				t.Errorf("%+v, want it to pass the %s limit\n%.300s", result, c.limit, output)
			}
			if len(output) > int(small.Output) {
				t.Errorf("got %d bytes of output", len(output))
			}
		})
	}

	t.Run("a folder whose weight is known", func(t *testing.T) {
		for script, limit := range map[string]string{`truncate -s 7M a; sleep 0.01`: "", `truncate -s 5M a b; sleep 0.01`: "disk"} {
			c := b.shell(t, script)
			input := filepath.Join(c.Folders[0].Host, "input")
			c.Folders[0].Weight = 4 * int64(small.Disk)
			write(t, input, "")
			must(t, os.Truncate(input, c.Folders[0].Weight))
			if result, _ := b.run(t, c); result.Receipt.Exceeded != limit {
				t.Errorf("%s: %+v", script, result)
			}
		}
	})

	t.Run("time", func(t *testing.T) {
		d := newDaemon()
		c := b.shell(t, d.script()+"; sleep 10")
		c.Timeout = 100 * time.Millisecond
		if result, _ := b.run(t, c); result.Receipt.Exceeded != "time" || !strings.HasSuffix(result.Exceeded.Message, "100ms") {
			t.Errorf("%+v", result)
		}
		d.mustBeGone(t)
	})

	t.Run("the kernel holds a script back between samples", func(t *testing.T) {
		c := b.shell(t, `truncate -s 1G big 2>/dev/null || :; probe processes`)
		if _, limit := b.run(t, c); number(limit) <= small.Processes || b.tier == Namespace && number(limit) > 2*small.Processes {
			t.Errorf("RLIMIT_NPROC is %s", limit)
		}
		if info, err := os.Stat(filepath.Join(c.Folders[0].Host, "big")); err != nil || info.Size() > int64(small.Disk) {
			t.Errorf("the file is %+v, %v", info, err)
		}
	})

	t.Run("up to the limits is fine", func(t *testing.T) {
		c := b.shell(t, `for i in 1 2 3 4 5 6 7; do `+mib+` >$i; done; mv input renamed; echo more >>renamed
			for i in $(seq 20); do sleep 0.1 & done; probe hold 72 400 true; wait; `+mib)
		input := filepath.Join(c.Folders[0].Host, "input") // what was there before does not count
		write(t, input, "")
		must(t, os.Chmod(input, 0o666))
		must(t, os.Truncate(input, 4*int64(small.Disk)))
		if result, output := b.run(t, c); result.Exceeded != nil || result.ExitCode != 0 || len(output) != int(small.Output) {
			t.Errorf("%+v, and %d bytes of output", result, len(output))
		}
	})
}

// TestReserve gives a script a disk smaller than its limit. The disk is a
// tmpfs in a mount namespace that only the test's own thread has.
func TestReserve(t *testing.T) {
	for _, tier := range []Tier{Namespace, Landlock} {
		t.Run(string(tier), func(t *testing.T) {
			disk := tempDir(t)
			runtime.LockOSThread()
			if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
				t.Skip("cannot mount a small disk:", err)
			}
			must(t, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""))
			must(t, unix.Mount("tmpfs", disk, "tmpfs", 0, "size=256m"))
			defer func() { must(t, unix.Unmount(disk, unix.MNT_DETACH)) }()

			b := newBench(t, Config{Mode: string(tier), Limits: Limits{Time: small.Time}})
			for _, script := range []string{
				`head -c 335544320 /dev/zero >big`,
				`for i in $(seq 1280); do head -c 262144 /dev/zero >$i; done`,
			} {
				workspace := Folder{Host: b.folder(t, disk, nil), At: "/workspace", Writable: true}
				result, _ := b.run(t, Command{
					Args: []string{"sh", "-ec", script}, Folders: []Folder{workspace}, Dir: Layout{Tier: tier}.Path(workspace),
				})
				if result.Exceeded == nil || !strings.Contains(result.Exceeded.Message, "nearly full") {
					t.Errorf("%s: %+v", script, result)
				}
				must(t, os.WriteFile(filepath.Join(disk, "log"), make([]byte, 1<<20), 0o600))
				must(t, os.RemoveAll(workspace.Host))
			}
		})
	}
}
