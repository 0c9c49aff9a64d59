package slot

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

type meter struct{}

// Launch returns how to start a slot of a tier, given a copy of this binary.
func Launch(tier, binary string) (path string, attr *syscall.SysProcAttr, err error) {
	if tier != wire.None {
		return "", nil, errors.New("it needs Linux")
	}
	return binary, &syscall.SysProcAttr{Setsid: true}, nil
}

// StartIn is never needed, since macOS has no cgroups.
func StartIn(*syscall.SysProcAttr, *os.File) {}

// Foreign reports whether confined scripts run as [wire.ScriptID].
func Foreign() bool { return false }

func newJail(wire.Setup) (jail, error) { return unconfined{}, nil }

// killDescendants reaches only the first process's group: macOS does not let a
// process adopt its orphans.
func killDescendants(first int) { _ = unix.Kill(-first, unix.SIGKILL) }
