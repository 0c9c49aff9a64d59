package slot

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

// Launch returns how to start a slot of a tier. The slot must get its socket
// and a copy of this binary, that anyone may execute, as its extra files.
func Launch(tier, _ string) (path string, attr *syscall.SysProcAttr, err error) {
	path, attr = "/proc/self/exe", &syscall.SysProcAttr{Setsid: true} // works even if the file is deleted
	foreign := Foreign()
	switch {
	case tier == wire.Namespace:
		attr.Cloneflags = unix.CLONE_NEWUSER | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
			unix.CLONE_NEWNS | unix.CLONE_NEWUTS | unix.CLONE_NEWIPC
		attr.AmbientCaps = []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT, unix.CAP_NET_ADMIN,
			unix.CAP_SETPCAP, unix.CAP_DAC_READ_SEARCH, unix.CAP_SYS_PTRACE}
		if foreign {
			// The slot stays root, to reach the data folder; its scripts do not.
			attr.UidMappings, attr.GidMappings = knownIDs("uid_map"), knownIDs("gid_map")
			attr.GidMappingsEnableSetgroups = true
		} else {
			attr.UidMappings = []syscall.SysProcIDMap{{ContainerID: wire.ScriptID, HostID: os.Geteuid(), Size: 1}}
			attr.GidMappings = []syscall.SysProcIDMap{{ContainerID: wire.ScriptID, HostID: os.Getegid(), Size: 1}}
		}
	case tier == wire.Landlock && foreign:
		// Folders stay where they are, below ones that only root may enter, so
		// scripts keep CAP_DAC_OVERRIDE. It has no power over Landlock.
		path = fmt.Sprint("/proc/self/fd/", binaryFD)
		attr.Credential = &syscall.Credential{Uid: wire.ScriptID, Gid: wire.ScriptID}
		attr.AmbientCaps = []uintptr{unix.CAP_DAC_OVERRIDE, unix.CAP_SETPCAP}
	}
	if tier != wire.None && !foreign && isHostRoot() {
		return "", nil, errors.New("scripts would run as root, since this user namespace has no other user")
	}
	return path, attr, nil
}

// StartIn has a slot start in a cgroup.
func StartIn(attr *syscall.SysProcAttr, cgroup *os.File) {
	attr.UseCgroupFD, attr.CgroupFD = true, int(cgroup.Fd())
}

// Foreign reports whether confined scripts run as [wire.ScriptID]: whether we
// are root, and not merely the one user of some user namespace.
func Foreign() bool {
	if os.Geteuid() != 0 {
		return false
	}
	for _, ids := range knownIDs("uid_map") {
		if ids.HostID <= wire.ScriptID && wire.ScriptID-ids.HostID < ids.Size {
			return true
		}
	}
	return false
}

// isHostRoot reports whether we own the kernel's files, as only its root does.
func isHostRoot() bool {
	var stat unix.Stat_t
	return os.Geteuid() == 0 && (unix.Stat("/proc/version", &stat) != nil || stat.Uid == 0)
}

// knownIDs maps each id that exists in our user namespace to itself.
func knownIDs(file string) []syscall.SysProcIDMap {
	text, err := os.ReadFile("/proc/self/" + file)
	if err != nil { // a kernel without user namespaces
		text = []byte("0 0 65536")
	}
	var ids []syscall.SysProcIDMap
	for line := range strings.Lines(string(text)) {
		var first, outside, count int
		if _, err := fmt.Sscan(line, &first, &outside, &count); err == nil {
			ids = append(ids, syscall.SysProcIDMap{ContainerID: first, HostID: first, Size: count})
		}
	}
	return ids
}
