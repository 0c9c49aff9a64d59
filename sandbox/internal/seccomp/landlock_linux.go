package seccomp

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

// Landlock confines the calling thread in the ways that Landlock itself does
// not, and returns the listener that [Broker.Serve] must answer. scoped says
// that the kernel keeps signals within the Landlock domain.
func Landlock(scoped bool) (listener int, err error) {
	return install(slices.Concat(common(), network(), metadata(), otherProcesses(scoped)),
		unix.SECCOMP_FILTER_FLAG_NEW_LISTENER|unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV)
}

// network leaves a script connected pairs, and stream sockets that only the
// broker can connect or bind. A datagram socket could send to any path.
func network() []rule {
	const typeMask = 0xf
	inet, stream := is(0, unix.AF_INET), masked(1, typeMask, unix.SOCK_STREAM)
	return []rule{
		when(unix.SYS_SOCKET, allow, inet, stream, is(2, 0)),
		when(unix.SYS_SOCKET, allow, inet, stream, is(2, unix.IPPROTO_TCP)),
		when(unix.SYS_SOCKET, allow, is(0, unix.AF_UNIX), stream),
		when(unix.SYS_SOCKET, fail(unix.EAFNOSUPPORT)),
		when(unix.SYS_SOCKETPAIR, allow, is(0, unix.AF_UNIX), stream),
		when(unix.SYS_SOCKETPAIR, allow, is(0, unix.AF_UNIX), masked(1, typeMask, unix.SOCK_SEQPACKET)),
		when(unix.SYS_SOCKETPAIR, fail(unix.EACCES)),
		when(unix.SYS_BIND, ask),
		when(unix.SYS_LISTEN, ask),
		when(unix.SYS_CONNECT, ask),
		// TCP Fast Open connects without connect.
		when(unix.SYS_SENDTO, fail(unix.EOPNOTSUPP), has(3, unix.MSG_FASTOPEN)),
		when(unix.SYS_SENDMSG, fail(unix.EOPNOTSUPP), has(2, unix.MSG_FASTOPEN)),
		when(unix.SYS_SENDMMSG, fail(unix.EOPNOTSUPP), has(3, unix.MSG_FASTOPEN)),
	}
}

// metadata covers what can be done to a file without opening it for writing.
func metadata() []rule {
	rules := slices.Concat(
		each(fail(unix.ENOSYS), append(oldTimeCalls(), unix.SYS_FCHMODAT2)...),
		each(fail(unix.EOPNOTSUPP),
			unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
			unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR),
		[]rule{
			when(unix.SYS_INOTIFY_ADD_WATCH, fail(unix.EACCES)), // tells the names in any folder
			when(unix.SYS_FCNTL, fail(unix.EACCES), is(1, unix.F_SETLEASE)),
			when(unix.SYS_IOCTL, allow, masked(1, 0xff00, 'T'<<8)), // terminals, FIONBIO, FIONREAD
			when(unix.SYS_IOCTL, fail(unix.ENOTTY)),
		})
	for _, c := range changes() {
		rules = append(rules, when(c.call, ask))
	}
	return rules
}

// otherProcesses covers what a process may do to another of the same user.
func otherProcesses(scoped bool) []rule {
	const ioprioWhoProcess = 1
	slot, thread := uint32(os.Getpid()), uint32(unix.Gettid())
	rules := []rule{
		when(unix.SYS_PIDFD_SEND_SIGNAL, fail(unix.ENOSYS)),
		when(unix.SYS_FCNTL, fail(unix.EPERM), is(1, unix.F_SETOWN)), // picks who gets SIGIO
		when(unix.SYS_FCNTL, fail(unix.EPERM), is(1, unix.F_SETOWN_EX)),
		when(unix.SYS_SETPRIORITY, allow, is(0, unix.PRIO_PROCESS), is(1, 0)),
		when(unix.SYS_SETPRIORITY, fail(unix.EPERM)),
		when(unix.SYS_IOPRIO_SET, allow, is(0, ioprioWhoProcess), is(1, 0)),
		when(unix.SYS_IOPRIO_SET, fail(unix.EPERM)),
	}
	for _, call := range []uint32{
		unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETATTR, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETSCHEDULER,
	} {
		rules = append(rules, when(call, allow, is(0, 0)), when(call, fail(unix.EPERM)))
	}
	for _, call := range signalCalls() {
		// The calling thread is in the domain until it ends, but is the slot's.
		rules = append(rules, when(call, fail(unix.EPERM), is(0, thread)), when(call, fail(unix.EPERM), is(0, slot)))
		if !scoped {
			rules = append(rules, when(call, ask))
		}
	}
	return rules
}

// signalCalls all take the id of a process or thread first.
func signalCalls() []uint32 {
	return []uint32{unix.SYS_KILL, unix.SYS_TKILL, unix.SYS_TGKILL, unix.SYS_RT_SIGQUEUEINFO, unix.SYS_RT_TGSIGQUEUEINFO}
}
