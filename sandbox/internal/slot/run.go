package slot

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

// run is a request, and what the slot holds while serving it.
type run struct {
	wire.Request
	stdio  []int
	worker *wire.Conn
	pid    int
	meter  meter

	// What to undo once its processes are gone: before the worker hears of it,
	// or, where the worker need not wait, after.
	beforeReport, afterReport []func()
}

var errNoRoom = errors.New("the disk is down to its reserve")

// execError is a failure to execute the program, in a jail that was in order.
type execError struct{ syscall.Errno }

// supervise carries r from its start until none of its processes is left.
func (r *run) supervise(j jail, gone <-chan struct{}) wire.Report {
	defer func() { unwind(r.beforeReport) }()
	report := wire.Report{Done: true}
	var err error
	r.pid, err = j.start(r)
	wire.Close(r.stdio...)
	if errors.Is(err, errNoRoom) {
		report.ExitCode, report.Exceeded = 128+int(unix.SIGKILL), wire.Reserve
		return report
	} else if err != nil {
		if failed, ok := errors.AsType[execError](err); ok {
			report.Errno = failed.Errno
		}
		report.Failure = err.Error()
		return report
	}

	over, passed := make(chan struct{}), make(chan string, 1)
	go func() { passed <- j.watch(r, over) }()
	exited, childless := make(chan int, 1), make(chan struct{})
	go reap(r.pid, exited, childless)
	timeout := time.NewTimer(r.Timeout)
	defer timeout.Stop()

	select {
	case report.ExitCode = <-exited:
		close(over)
		report.Exceeded = <-passed // one last look, while what it left is still there
	case report.Exceeded = <-passed:
	case <-timeout.C:
		report.Exceeded = wire.Time
		close(over)
	case <-gone:
		close(over)
	}
	for left := true; left; {
		j.kill(r)
		select {
		case <-childless:
			left = false
		case <-time.After(5 * time.Millisecond): // one may have forked meanwhile
		}
	}
	report.ExitCode = cmp.Or(report.ExitCode, <-exited)
	return report
}

// reap collects children, adopted ones too, until there are none.
func reap(first int, exited chan<- int, childless chan<- struct{}) {
	defer close(childless)
	for {
		var status unix.WaitStatus
		pid, err := unix.Wait4(-1, &status, 0, nil)
		if errors.Is(err, unix.ECHILD) {
			return
		}
		if pid != first {
			continue
		}
		if status.Signaled() {
			exited <- 128 + int(status.Signal())
		} else {
			exited <- status.ExitStatus()
		}
		close(exited)
		first = 0 // its id may be used again
	}
}

// exec starts the program, in a session of its own, as a child of the calling
// thread and so under whatever confines that thread.
func (r *run) exec(as *syscall.Credential) (int, error) {
	files := make([]uintptr, len(r.stdio))
	for i, fd := range r.stdio {
		files[i] = uintptr(fd)
	}
	pid, err := syscall.ForkExec(r.Path, r.Args, &syscall.ProcAttr{
		Dir: r.Dir, Env: lastOfEach(r.Env), Files: files,
		Sys: &syscall.SysProcAttr{Setsid: true, Credential: as},
	})
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return 0, execError{errno}
	}
	return pid, err
}

// lastOfEach keeps only the last value of each variable.
func lastOfEach(env []string) []string {
	var kept []string
	seen := make(map[string]bool, len(env))
	for _, entry := range slices.Backward(env) {
		if name, _, _ := strings.Cut(entry, "="); !seen[name] {
			seen[name] = true
			kept = append(kept, entry)
		}
	}
	return kept
}

func unwind(steps []func()) {
	for _, undo := range slices.Backward(steps) {
		undo()
	}
}
