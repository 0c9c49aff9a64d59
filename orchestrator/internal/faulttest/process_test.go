package faulttest

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var journalFlag = flag.String("journal", "", "keep the faults and all that the processes print in this `file`")

// patience bounds every wait. It tells a stuck system from a slow machine.
const patience = 90 * time.Second

// rig is what the parts of one test share. Its context ends at the first failure.
type rig struct {
	t       *testing.T
	ctx     context.Context
	cancel  context.CancelFunc
	journal *os.File
}

func newRig(t *testing.T) *rig {
	path := *journalFlag
	if path == "" {
		path = filepath.Join(t.TempDir(), "journal")
	}
	r := &rig{t: t, journal: must(os.Create(path))}
	r.ctx, r.cancel = context.WithCancel(t.Context())
	t.Cleanup(func() {
		if _ = r.journal.Close(); t.Failed() && *journalFlag == "" {
			lines := slices.Collect(bytes.Lines(must(os.ReadFile(path))))
			t.Logf("the journal ends:\n%s", bytes.Join(lines[max(0, len(lines)-150):], nil))
		}
	})
	return r
}

// must is for what only a broken test machine could refuse.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func (r *rig) note(format string, args ...any) {
	fmt.Fprintln(r.journal, time.Now().Format("15:04:05.000"), fmt.Sprintf(format, args...))
}

// fail ends the run. What goes wrong after that is only its consequence.
func (r *rig) fail(format string, args ...any) {
	if r.ctx.Err() == nil {
		r.cancel()
		r.note("FAILED: "+format, args...)
		r.t.Errorf(format, args...)
	}
}

// await repeats a check until it passes.
func (r *rig) await(what string, check func(context.Context) error) {
	for start := time.Now(); r.ctx.Err() == nil; sleep(r.ctx, 50*time.Millisecond) {
		ctx, cancel := context.WithTimeout(r.ctx, 5*time.Second)
		err := check(ctx)
		if cancel(); err == nil {
			return
		} else if time.Since(start) > patience {
			r.fail("waited %s for %s: %v", patience, what, err)
		}
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// command returns a copy of the test binary in a role.
func (r *rig) command(as role, args ...string) *exec.Cmd {
	cmd := exec.Command(must(os.Executable()), args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+string(must(json.Marshal(as))), "GORACE=halt_on_error=1")
	return cmd
}

// process is one life of a role. If it ends by itself, the run has failed.
type process struct {
	*rig
	name   string
	cmd    *exec.Cmd
	orders io.Writer
	echoes *bufio.Reader
	doomed atomic.Bool
	ended  chan struct{}
}

func (r *rig) start(name string, cmd *exec.Cmd) *process {
	p := &process{rig: r, name: name, cmd: cmd, ended: make(chan struct{})}
	p.orders, p.echoes = must(cmd.StdinPipe()), bufio.NewReader(must(cmd.StdoutPipe()))
	stderr := must(cmd.StderrPipe())
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // the kernel hangs up on a frozen group that is orphaned
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	go func() {
		defer close(p.ended)
		for lines := bufio.NewScanner(stderr); lines.Scan(); {
			r.note("%s: %s", name, lines.Text())
		}
		if err := cmd.Wait(); !p.doomed.Load() {
			r.fail("%s ended by itself: %v", name, err)
		}
	}()
	r.t.Cleanup(p.kill)
	return p
}

// order returns once the process has started and carried an order out.
func (p *process) order(order string) {
	defer time.AfterFunc(patience, func() { p.fail("%s has not answered %q for %s", p.name, order, patience) }).Stop()
	defer context.AfterFunc(p.ctx, p.kill)()
	fmt.Fprintln(p.orders, order)
	_, _ = p.echoes.ReadString('\n') // the process's end is reported where it is awaited
}

func (p *process) ready() { p.order("ready") }

// Signals fail only for a process that has ended.
func (p *process) freeze() { _ = p.cmd.Process.Signal(syscall.SIGSTOP) }
func (p *process) thaw()   { _ = p.cmd.Process.Signal(syscall.SIGCONT) }

func (p *process) kill() {
	p.doomed.Store(true)
	_ = p.cmd.Process.Kill()
	<-p.ended
}
