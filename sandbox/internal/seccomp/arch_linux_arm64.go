package seccomp

import "golang.org/x/sys/unix"

const auditArch = unix.AUDIT_ARCH_AARCH64

// This architecture has only the calls that take a folder's descriptor.
func oldChanges() []change   { return nil }
func oldTimeCalls() []uint32 { return nil }
