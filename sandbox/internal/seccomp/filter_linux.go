package seccomp

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in struct seccomp_data, on a little-endian machine.
const (
	numberAt = 0
	archAt   = 4
	argsAt   = 16
)

// firstUnknown is the first system call that the rules have not considered:
// setxattrat, of Linux 6.13. It and all later ones, x32's among them, are
// reported missing, so that programs fall back on the older calls.
const firstUnknown = 463

// A rule gives the verdict on one system call, if all its tests pass. The
// first rule that applies decides, and a call that none applies to is allowed.
type rule struct {
	call    uint32
	verdict uint32
	tests   []test
}

// A test passes if the 32 bits at an offset, under a mask, equal a value.
type test struct{ at, mask, value uint32 }

const (
	allow = unix.SECCOMP_RET_ALLOW
	ask   = unix.SECCOMP_RET_USER_NOTIF
)

func fail(errno unix.Errno) uint32 { return unix.SECCOMP_RET_ERRNO | uint32(errno) }

// is tests an int argument. The kernel ignores its upper half, so must we.
func is(arg, value uint32) test { return masked(arg, ^uint32(0), value) }

func has(arg, bit uint32) test { return masked(arg, bit, bit) }

func masked(arg, mask, value uint32) test { return test{argsAt + 8*arg, mask, value} }

// null tests both halves of a pointer argument.
func null(arg uint32) []test { return []test{is(arg, 0), {argsAt + 8*arg + 4, ^uint32(0), 0}} }

func when(call, verdict uint32, tests ...test) rule { return rule{call, verdict, tests} }

func each(verdict uint32, calls ...uint32) []rule {
	rules := make([]rule, len(calls))
	for i, call := range calls {
		rules[i] = when(call, verdict)
	}
	return rules
}

// assemble turns rules into classic BPF. Calls made by another architecture's
// convention have other numbers, so they end the process.
func assemble(rules []rule) []unix.SockFilter {
	const (
		load   = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS
		and    = unix.BPF_ALU | unix.BPF_AND | unix.BPF_K
		ifSame = unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K
		ifFrom = unix.BPF_JMP | unix.BPF_JGE | unix.BPF_K
		ret    = unix.BPF_RET | unix.BPF_K
	)
	program := []unix.SockFilter{
		{Code: load, K: archAt},
		{Code: ifSame, K: auditArch, Jt: 1},
		{Code: ret, K: unix.SECCOMP_RET_KILL_PROCESS},
		{Code: load, K: numberAt},
		{Code: ifFrom, K: firstUnknown, Jf: 1},
		{Code: ret, K: fail(unix.ENOSYS)},
	}
	for _, r := range rules {
		var body []unix.SockFilter
		for i, t := range r.tests {
			pastVerdict := uint8(3*(len(r.tests)-1-i) + 1)
			body = append(body,
				unix.SockFilter{Code: load, K: t.at},
				unix.SockFilter{Code: and, K: t.mask},
				unix.SockFilter{Code: ifSame, K: t.value, Jf: pastVerdict})
		}
		body = append(body, unix.SockFilter{Code: ret, K: r.verdict})
		if len(r.tests) > 0 {
			body = append(body, unix.SockFilter{Code: load, K: numberAt})
		}
		program = append(program, unix.SockFilter{Code: ifSame, K: r.call, Jf: uint8(len(body))})
		program = append(program, body...)
	}
	return append(program, unix.SockFilter{Code: ret, K: allow})
}

// install puts the calling thread, and all that it starts, under rules.
func install(rules []rule, flags uintptr) (int, error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return 0, os.NewSyscallError("prctl", err)
	}
	filter := assemble(rules)
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return 0, os.NewSyscallError("seccomp", errno)
	}
	return int(fd), nil
}
