package wholefile

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

func createUnnamed(dir string) (*os.File, error) {
	return os.OpenFile(dir, os.O_WRONLY|unix.O_TMPFILE, 0o600)
}

func link(f *os.File, name string) error {
	return os.NewSyscallError("linkat", unix.Linkat(unix.AT_FDCWD, fmt.Sprint("/proc/self/fd/", f.Fd()), unix.AT_FDCWD, name, unix.AT_SYMLINK_FOLLOW))
}
