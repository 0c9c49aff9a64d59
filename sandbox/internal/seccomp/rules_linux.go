package seccomp

import (
	"slices"

	"golang.org/x/sys/unix"
)

// common are the rules of both tiers.
func common() []rule {
	return slices.Concat(
		// Parts of the kernel that no script needs, and ways into other processes.
		each(fail(unix.EPERM),
			unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_SYSLOG,
			unix.SYS_FANOTIFY_INIT, unix.SYS_OPEN_BY_HANDLE_AT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
			unix.SYS_FSOPEN, unix.SYS_FSPICK, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT,
			unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD),
		// These keep their arguments where a filter cannot read them.
		each(fail(unix.ENOSYS), unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP),
		// These make objects that outlast a run, or memory that no process is charged for.
		each(fail(unix.ENOSYS),
			unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL, unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
			unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
			unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
			unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
			unix.SYS_MEMFD_CREATE, unix.SYS_MEMFD_SECRET),
		[]rule{
			// A user namespace would give back every capability.
			when(unix.SYS_CLONE, fail(unix.EPERM), has(0, unix.CLONE_NEWUSER)),
			when(unix.SYS_UNSHARE, fail(unix.EPERM), has(0, unix.CLONE_NEWUSER)),
			// It would fill a disk between two samples. C libraries write zeros instead.
			when(unix.SYS_FALLOCATE, fail(unix.EOPNOTSUPP)),
			when(unix.SYS_IOCTL, fail(unix.EOPNOTSUPP), masked(1, 0xff00, 'X'<<8)), // FS_IOC_RESVSP and its kin
			// A script may not raise its own limit on processes, nor lower the slot's limits.
			when(unix.SYS_PRLIMIT64, allow, null(2)...),
			when(unix.SYS_PRLIMIT64, fail(unix.EPERM), is(1, unix.RLIMIT_NPROC)),
			when(unix.SYS_PRLIMIT64, allow, is(0, 0)),
			when(unix.SYS_PRLIMIT64, fail(unix.EPERM)),
			when(unix.SYS_SETRLIMIT, fail(unix.EPERM), is(0, unix.RLIMIT_NPROC)),
		},
	)
}

// Namespace confines the calling thread for the namespace tier. The thread can
// still mount, which its children, having no capabilities, cannot.
func Namespace() error {
	_, err := install(append(common(),
		// Other families, such as vsock, can reach past a network namespace.
		when(unix.SYS_SOCKET, allow, is(0, unix.AF_UNIX)),
		when(unix.SYS_SOCKET, allow, is(0, unix.AF_INET)),
		when(unix.SYS_SOCKET, allow, is(0, unix.AF_INET6)),
		when(unix.SYS_SOCKET, allow, is(0, unix.AF_NETLINK), is(2, unix.NETLINK_ROUTE)),
		when(unix.SYS_SOCKET, fail(unix.EAFNOSUPPORT)),
	), 0)
	return err
}
