package sandbox

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/census"
)

// A daemon is a process that does its best to outlive its script. It is known
// on the host by the length of its sleep.
type daemon string

func newDaemon() daemon { return daemon(fmt.Sprintf("20.%09d", rand.IntN(1e9))) }

// script starts d in a session of its own, as an orphan that holds stdout and
// ignores SIGTERM, and says "ready".
func (d daemon) script() string {
	return fmt.Sprintf(`mkfifo $HOME/up; (setsid sh -c 'trap "" TERM HUP; : >$HOME/up; exec sleep %s' &); cat $HOME/up; echo ready`, d)
}

// find returns the processes that are d, or are about to be.
func (d daemon) find(t *testing.T) (found []int) {
	t.Helper()
	pids, err := census.Numbers("/proc")
	must(t, err)
	for _, pid := range pids {
		if line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(line), string(d)) {
			found = append(found, pid)
		}
	}
	return found
}

func (d daemon) mustBeGone(t *testing.T) {
	t.Helper()
	if left := d.find(t); len(left) > 0 {
		t.Errorf("processes %v are still there", left)
	}
}

func testLifetime(t *testing.T, b *bench) {
	t.Run("a background child holds stdout", func(t *testing.T) {
		d := newDaemon()
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second) // before d would end
		defer cancel()
		if result, err := b.Run(ctx, b.shell(t, d.script())); err != nil || result.ExitCode != 0 {
			t.Errorf("%+v, %v", result, err)
		}
		d.mustBeGone(t)
	})

	t.Run("cancelling", func(t *testing.T) {
		d := newDaemon()
		c := b.shell(t, d.script()+"; sleep 20")
		ctx, cancel := context.WithCancel(t.Context())
		said, stdout := io.Pipe()
		c.Stdout = stdout
		go func() {
			_, _ = bufio.NewReader(said).ReadString('\n')
			cancel()
		}()
		if result, err := b.Run(ctx, c); !errors.Is(err, context.Canceled) || result.ExitCode != 137 {
			t.Errorf("%+v, %v", result, err)
		}
		d.mustBeGone(t)
	})

	t.Run("the worker is killed", func(t *testing.T) { testKilledWorker(t, b.tier) })

	t.Run("a script signals its slot", func(t *testing.T) {
		b.expect(t, b.shell(t, `for s in TERM INT QUIT SEGV KILL; do kill -$s $PPID 2>/dev/null || :; done; sleep 0.05; echo alive`), "alive")
	})

	t.Run("nothing is left for the next run", func(t *testing.T) {
		places := `$HOME $TMPDIR`
		if b.tier == Namespace {
			places += ` /dev/shm`
		}
		first := b.shell(t, `echo $PPID; for d in `+places+`; do mkdir -p $d/left/x; chmod 0 $d/left; done`)
		_, slot := b.run(t, first)
		next := b.shell(t, `echo $PPID; for d in `+places+` $OLD; do if [ -e $d/left ]; then echo $d; fi; done
			for d in $OLD_FOLDERS; do if ls $d 2>/dev/null; then echo $d; fi; done`,
			"OLD="+first.Layout.Home+" "+first.Layout.Tmp, "OLD_FOLDERS="+first.Layout.Path(first.Folders[1]))
		next.Folders = next.Folders[:1]
		b.expect(t, next, slot)
	})

	t.Run("an idle slot is killed", func(t *testing.T) {
		b.expect(t, b.shell(t, ""), "")
		idle := b.site.slots.take()
		must(t, idle.cmd.Process.Kill())
		<-idle.exited
		b.site.slots.put(idle)
		b.expect(t, b.shell(t, "echo works"), "works")
	})
}

// testKilledWorker also covers a worker whose binary is private, and deleted.
func testKilledWorker(t *testing.T, tier Tier) {
	dir, d := t.TempDir(), newDaemon()
	binary := copySelf(t, filepath.Join(dir, "worker"))
	must(t, os.Chmod(binary, 0o700))
	cmd := exec.CommandContext(t.Context(), binary, string(tier), filepath.Join(dir, "sandbox"), "probe echo >/dev/null; "+d.script()+"; sleep 20")
	cmd.Env = []string{}
	stdout, err := cmd.StdoutPipe()
	must(t, err)
	must(t, cmd.Start())
	if line, err := bufio.NewReader(stdout).ReadString('\n'); line != "ready\n" {
		t.Fatalf("the worker said %q, %v", line, err)
	}

	var exits []unix.PollFd
	for _, p := range census.Descendants(cmd.Process.Pid) {
		if fd, err := unix.PidfdOpen(p.PID, 0); err == nil {
			t.Cleanup(func() { _ = unix.Close(fd) })
			exits = append(exits, unix.PollFd{Fd: int32(fd), Events: unix.POLLIN})
		}
	}
	if len(exits) < 3 {
		t.Errorf("found %d processes, want at least a slot, a script and its daemon", len(exits))
	}
	must(t, cmd.Process.Kill())
	_ = cmd.Wait()
	for _, exit := range exits {
		n, err := 0, error(unix.EINTR)
		for errors.Is(err, unix.EINTR) {
			n, err = unix.Poll([]unix.PollFd{exit}, 10_000)
		}
		if n != 1 {
			t.Fatal("a process outlived the worker")
		}
	}

	next, err := New(Config{Mode: string(tier), Dir: filepath.Join(dir, "sandbox")})
	must(t, err)
	_, err = next.Layout()
	must(t, errors.Join(err, next.Close()))
	if left, err := os.ReadDir(next.config.Dir); len(left) > 0 || err != nil {
		t.Errorf("the next worker leaves %v, %v", left, err)
	}
}
