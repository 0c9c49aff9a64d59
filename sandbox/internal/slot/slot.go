// Package slot is the process that starts scripts, watches them and clears up
// after them. It is this binary, executed again by a worker.
//
// A slot serves one run at a time. It is the ancestor of every process of that
// run, and reports the run done only once it has no children. It lives exactly
// as long as its socket to the worker, so a killed worker leaves nothing.
package slot

import (
	"fmt"
	"os"
	"os/signal"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

// Name is a slot's argv[0].
const Name = "kraal-slot"

// Room for a slot itself, in a limit that it shares with its run.
const (
	Memory  = 16 << 20
	Threads = 16
)

// The descriptors that a slot is started with.
const (
	socketFD = 3
	binaryFD = 4
)

// A jail is one tier's way to run a program.
type jail interface {
	// start begins a run, and returns the id of its first process.
	start(r *run) (pid int, err error)
	// watch returns the first limit that a run passes, or "" once over closes.
	watch(r *run, over <-chan struct{}) string
	// kill sends SIGKILL to all that is left of a run.
	kill(r *run)
}

// Main serves the worker until it goes away, and returns an exit status.
func Main() int {
	wire.Close(binaryFD)
	unix.Umask(0o022)
	// Signals are caught, not ignored, since scripts would inherit that.
	signal.Notify(make(chan os.Signal, 1), unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM,
		unix.SIGILL, unix.SIGTRAP, unix.SIGABRT, unix.SIGBUS, unix.SIGFPE, unix.SIGSEGV, unix.SIGSYS)
	if err := serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

func serve() error {
	worker, err := wire.Open(socketFD)
	if err != nil {
		return err
	}
	var setup wire.Setup
	if _, err := worker.Receive(&setup); err != nil {
		return err
	}
	j, err := newJail(setup)
	if err != nil {
		return worker.Send(wire.Report{Done: true, Failure: err.Error()})
	}
	if err := worker.Send(wire.Report{Done: true}); err != nil {
		return err
	}

	runs, gone := make(chan *run), make(chan struct{})
	go func() {
		defer close(runs)
		defer close(gone)
		for {
			r := &run{worker: worker}
			var err error
			if r.stdio, err = worker.Receive(&r.Request); err != nil {
				return
			}
			runs <- r
		}
	}()
	for r := range runs {
		err := worker.Send(r.supervise(j, gone))
		unwind(r.afterReport)
		if err != nil {
			return err
		}
	}
	return nil
}
