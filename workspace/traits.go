package workspace

import (
	"errors"
	"strings"

	"golang.org/x/sys/unix"
)

// traits is all that a script can set on a folder, apart from its names and times.
type traits struct {
	mode, uid, gid uint32
	flags          uint32
	attributes     string // the extended ones, which include access lists
}

func traitsOf(fd int) (traits, error) {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return traits{}, err
	}
	t := traits{mode: uint32(st.Mode), uid: st.Uid, gid: st.Gid, flags: inodeFlags(fd, &st)} //nolint:unconvert // narrower on macOS

	size, err := unix.Flistxattr(fd, nil)
	if size == 0 || errors.Is(err, unix.ENOTSUP) {
		return t, nil
	} else if err != nil {
		return t, err
	}
	buf := make([]byte, 64<<10) // the kernel's limit on the list, and on a value
	if size, err = unix.Flistxattr(fd, buf); err != nil {
		return t, err
	}
	for name := range strings.SplitSeq(strings.TrimSuffix(string(buf[:size]), "\x00"), "\x00") {
		if size, err = unix.Fgetxattr(fd, name, buf); err != nil {
			return t, err
		}
		t.attributes += name + "\x00" + string(buf[:size]) + "\x00"
	}
	return t, nil
}
