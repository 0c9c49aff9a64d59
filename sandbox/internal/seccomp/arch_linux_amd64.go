package seccomp

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_X86_64

func oldChanges() []change {
	return []change{
		{call: unix.SYS_CHMOD, dir: absent, path: 0, flags: absent, value: 1, apply: setMode},
		{call: unix.SYS_CHOWN, dir: absent, path: 0, flags: absent, value: 1, apply: setOwner},
		{call: unix.SYS_LCHOWN, dir: absent, path: 0, flags: absent, value: 1, nofollow: true, apply: setOwner},
	}
}

func oldTimeCalls() []uint32 { return []uint32{unix.SYS_UTIME, unix.SYS_UTIMES, unix.SYS_FUTIMESAT} }
