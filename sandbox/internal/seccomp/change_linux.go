package seccomp

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/view"
)

// A change is a system call that sets a file's mode, owner or times, none of
// which Landlock restricts. The numbers are the positions of its arguments.
type change struct {
	call                    uint32
	dir, path, flags, value int
	nofollow                bool
	apply                   func(c *call, file, value int) error
}

const absent = -1

func changes() []change {
	return append(oldChanges(),
		change{call: unix.SYS_FCHMOD, dir: 0, path: absent, flags: absent, value: 1, apply: setMode},
		change{call: unix.SYS_FCHMODAT, dir: 0, path: 1, flags: absent, value: 2, apply: setMode},
		change{call: unix.SYS_FCHOWN, dir: 0, path: absent, flags: absent, value: 1, apply: setOwner},
		change{call: unix.SYS_FCHOWNAT, dir: 0, path: 1, flags: 4, value: 2, apply: setOwner},
		change{call: unix.SYS_UTIMENSAT, dir: 0, path: 1, flags: 3, value: 2, apply: setTimes},
	)
}

// change carries out c if its file turns out to lie in a writable folder.
// Landlock keeps outside files from being linked or moved into one.
func (b *Broker) change(c *call) error {
	known := changes()
	i := slices.IndexFunc(known, func(k change) bool { return k.call == c.number })
	if i < 0 {
		return unix.ENOSYS
	}
	file, err := known[i].open(c)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	path, err := os.Readlink(ownFD(file))
	if err != nil || !slices.ContainsFunc(b.Writable, func(dir string) bool { return view.Within(path, dir) }) {
		return unix.EPERM
	}
	return known[i].apply(c, file, known[i].value)
}

// open finds the file that c means, as the caller would.
func (k change) open(c *call) (int, error) {
	var path string
	if k.path != absent && c.args[k.path] != 0 {
		buffer := make([]byte, unix.PathMax)
		n, err := c.read(buffer, c.args[k.path])
		if err != nil {
			return 0, err
		}
		name, _, ended := bytes.Cut(buffer[:n], []byte{0})
		if !ended {
			return 0, unix.ENAMETOOLONG
		}
		if path = string(name); path == "" && !k.flagged(c, unix.AT_EMPTY_PATH) {
			return 0, unix.ENOENT
		}
	}
	flags := unix.O_PATH | unix.O_CLOEXEC
	if path != "" && (k.nofollow || k.flagged(c, unix.AT_SYMLINK_NOFOLLOW)) {
		flags |= unix.O_NOFOLLOW
	}
	base := c.proc("cwd")
	if k.dir != absent && c.int(k.dir) != unix.AT_FDCWD {
		base = c.proc("fd/" + strconv.Itoa(c.int(k.dir)))
	}
	switch own, ok := strings.CutPrefix(path, "/proc/self/"); {
	case ok: // how C libraries change a file that they hold open
		path = c.proc(own)
	case path == "":
		path = base
	case path[0] != '/':
		path = base + "/" + path
	}
	return unix.Open(path, flags, 0)
}

func (k change) flagged(c *call, flag int) bool { return k.flags != absent && c.int(k.flags)&flag != 0 }

func setMode(c *call, file, value int) error {
	return unix.Chmod(ownFD(file), uint32(c.args[value]))
}

func setOwner(c *call, file, value int) error {
	return unix.Fchownat(file, "", c.int(value), c.int(value+1), unix.AT_EMPTY_PATH)
}

func setTimes(c *call, file, value int) error {
	var times []unix.Timespec // none means now
	if c.args[value] != 0 {
		times = make([]unix.Timespec, 2)
		raw := make([]byte, binary.Size(times))
		n, _ := c.read(raw, c.args[value])
		if _, err := binary.Decode(raw[:n], binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
	}
	return unix.UtimesNanoAt(file, "", times, unix.AT_EMPTY_PATH)
}

func ownFD(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }
