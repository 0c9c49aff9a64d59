package slot

import (
	"errors"
	"os"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/census"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

func newJail(setup wire.Setup) (jail, error) {
	if err := errors.Join(
		unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0),
		unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0),
		unix.Setrlimit(unix.RLIMIT_CORE, &unix.Rlimit{}),
		closeOnExec(),
	); err != nil {
		return nil, err
	}
	switch setup.Tier {
	case wire.Namespace:
		return newNamespace(setup)
	case wire.Landlock:
		return newLandlock(setup)
	}
	return unconfined{}, nil
}

// closeOnExec keeps from scripts any file that the worker's own parent left
// open, since such a file passes through every exec.
func closeOnExec() error {
	fds, err := census.Numbers("/proc/self/fd")
	for _, fd := range fds {
		unix.CloseOnExec(fd)
	}
	return err
}

// killDescendants kills by group as well, which no fork can outrun. Every run
// begins a session, so its groups hold none but its own processes.
func killDescendants(int) {
	if !hasChildren() {
		return
	}
	for _, p := range census.Descendants(os.Getpid()) {
		_ = unix.Kill(-p.Group, unix.SIGKILL)
		_ = unix.Kill(p.PID, unix.SIGKILL)
	}
}

// hasChildren counts dead ones too, and reaps none.
func hasChildren() bool {
	err := unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return !errors.Is(err, unix.ECHILD)
}

// A thread runs functions on an OS thread that nothing else uses, and that
// ends when the channel is closed. Namespaces, capabilities, Landlock and
// seccomp all belong to a thread, and pass to the processes that it starts.
type thread chan func()

func newThread() thread {
	t := make(thread)
	go t.serve()
	return t
}

func (t thread) serve() {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// The first thread stands for the process, and cannot end. Holding it
		// makes the scheduler find another.
		moved := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			close(moved)
			t.serve()
		}()
		<-moved
		runtime.UnlockOSThread()
		return
	}
	for f := range t {
		f()
	}
}

func (t thread) do(f func() error) error {
	done := make(chan error, 1)
	t <- func() { done <- f() }
	return <-done
}
