package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/sys/unix"
)

// Walking a folder is on every job's hot path, where os.Root would resolve each
// path from the top again. These calls are as safe: each takes one name in an
// open folder, and none follows a link.

// retry repeats a system call that a signal interrupted.
func retry(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

func openAt(dir int, name string, flags int) (fd int, err error) {
	err = retry(func() error {
		fd, err = unix.Openat(dir, name, flags|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
		return err
	})
	return fd, err
}

func statAt(dir int, name string, st *unix.Stat_t) error {
	return retry(func() error { return unix.Fstatat(dir, name, st, unix.AT_SYMLINK_NOFOLLOW) })
}

// inDir opens the folder name in dir, and calls visit with it and its names.
func inDir(dir int, name string, visit func(fd int, names []string) error) error {
	fd, err := openAt(dir, name, unix.O_DIRECTORY)
	if err != nil {
		return fmt.Errorf("open %q: %w", name, err)
	}
	defer unix.Close(fd)
	names, err := readNames(fd)
	if err != nil {
		return fmt.Errorf("list %q: %w", name, err)
	}
	return visit(fd, names)
}

func readNames(fd int) (names []string, err error) {
	var buf [8 << 10]byte
	for {
		n, err := unix.ReadDirent(fd, buf[:])
		if errors.Is(err, unix.EINTR) {
			continue
		} else if n <= 0 {
			return names, err
		}
		_, _, names = unix.ParseDirent(buf[:n], -1, names)
	}
}

// removeAll deletes name in dir with all below it. Unlike os.RemoveAll, it opens
// up the folders that a script has locked. Another may be deleting it too.
func removeAll(dir int, name string) error {
	if err := removePresent(dir, name); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}

func removePresent(dir int, name string) error {
	refusal := unix.Unlinkat(dir, name, 0)
	if refusal == nil {
		return nil
	}
	var st unix.Stat_t
	if err := statAt(dir, name, &st); err != nil || kindOf(&st) != Dir {
		return fmt.Errorf("delete %q: %w", name, cmp.Or(err, refusal))
	}
	if st.Mode&0o700 != 0o700 {
		if err := unix.Fchmodat(dir, name, 0o700, 0); err != nil {
			return fmt.Errorf("unlock %q: %w", name, err)
		}
	}
	err := inDir(dir, name, func(fd int, names []string) error {
		for _, name := range names {
			if err := removeAll(fd, name); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}

// kindOf returns "" for what a workspace does not keep: pipes, sockets, devices.
func kindOf(st *unix.Stat_t) Kind {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return File
	case unix.S_IFDIR:
		return Dir
	case unix.S_IFLNK:
		return Link
	}
	return ""
}

// below joins a name to the path of its folder, which is "." at the top.
func below(dir, name string) string {
	if dir == "." {
		return name
	}
	return dir + "/" + name
}

// above is path.Dir for a path that is known to be clean, and much quicker.
func above(name string) string {
	if i := strings.LastIndexByte(name, '/'); i >= 0 {
		return name[:i]
	}
	return "."
}
