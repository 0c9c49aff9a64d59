package slot

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Secure bits, from linux/securebits.h.
const (
	noRoot        = 1<<0 | 1<<1 // being root gives no capabilities; locked
	noSetuidFixup = 1<<2 | 1<<3 // access(2) heeds capabilities; locked
)

// limitCapabilities sees to it that programs started by the calling thread
// have no capabilities but those in keep, and can gain none.
func limitCapabilities(keep ...uintptr) error {
	bits := uintptr(noRoot)
	if len(keep) > 0 {
		bits |= noSetuidFixup
	}
	err := unix.Prctl(unix.PR_SET_SECUREBITS, bits, 0, 0, 0)
	for c := uintptr(0); err == nil; c++ {
		if slices.Contains(keep, c) {
			continue
		}
		if err = unix.Prctl(unix.PR_CAPBSET_DROP, c, 0, 0, 0); errors.Is(err, unix.EINVAL) {
			return passOn(keep) // c is past the kernel's last
		}
	}
	return os.NewSyscallError("drop capabilities", err)
}

// passOn narrows the calling thread's inheritable capabilities, and with them
// its ambient ones, to keep.
func passOn(keep []uintptr) error {
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var sets [2]unix.CapUserData
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	for _, c := range keep {
		sets[c/32].Inheritable |= 1 << (c % 32)
	}
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}
