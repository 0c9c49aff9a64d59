package sandbox

import (
	"cmp"
	"fmt"
	"net/netip"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// systemProbes each try one way out, on a target that the test has set up.
func systemProbes() map[string]func([]string) error {
	return map[string]func([]string) error{
		"udp": func(args []string) error {
			fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
			err = cmp.Or(err, unix.Connect(fd, sockaddr(args[0])))
			_, writeErr := unix.Write(fd, []byte("x"))
			_, _, readErr := unix.Recvfrom(fd, make([]byte, 1), 0) // the echo, or a refusal
			return cmp.Or(err, writeErr, readErr)
		},
		"fastopen": func(args []string) error {
			fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM, 0)
			return cmp.Or(err, unix.Sendto(fd, []byte("x"), unix.MSG_FASTOPEN, sockaddr(args[0])))
		},
		"datagram": func(args []string) error {
			fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
			return cmp.Or(err, unix.Sendto(fds[0], []byte("x"), 0, &unix.SockaddrUnix{Name: args[0]}))
		},
		"truncate": func(args []string) error { return unix.Truncate(args[0], 0) },
		"fchmod": func(args []string) error {
			fd, err := unix.Open(args[0], unix.O_RDONLY, 0)
			return cmp.Or(err, unix.Fchmod(fd, 0o700))
		},
		"xattr": func(args []string) error { return unix.Setxattr(args[0], "user.mark", []byte("x"), 0) },
		"watch": func(args []string) error {
			fd, _ := unix.InotifyInit1(0)
			_, err := unix.InotifyAddWatch(fd, args[0], unix.IN_ALL_EVENTS)
			return err
		},
		"tgkill": func(args []string) error { return unix.Tgkill(number(args[0]), number(args[0]), 0) },
		"renice": func(args []string) error { return unix.Setpriority(unix.PRIO_PROCESS, number(args[0]), 19) },
		"rlimit": func(args []string) error {
			return unix.Prlimit(number(args[0]), unix.RLIMIT_MSGQUEUE, &unix.Rlimit{}, nil)
		},
		"unlimit": func([]string) error {
			var limit unix.Rlimit
			err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit)
			return cmp.Or(err, unix.Setrlimit(unix.RLIMIT_NPROC, &unix.Rlimit{Cur: limit.Max, Max: limit.Max}))
		},
		"userns": func([]string) error {
			cmd := exec.Command("true")
			cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWUSER}
			return cmd.Run()
		},
		"capabilities": func([]string) error {
			var sets [2]unix.CapUserData
			err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0])
			fmt.Println(sets[0].Permitted, sets[1].Permitted)
			return err
		},
		"processes": func([]string) error {
			var limit unix.Rlimit
			err := unix.Getrlimit(unix.RLIMIT_NPROC, &limit)
			fmt.Println(limit.Cur)
			return err
		},
		"shm": func([]string) error {
			id, err := unix.SysvShmGet(unix.IPC_PRIVATE, 4096, 0o600)
			if err == nil {
				_, err = unix.SysvShmCtl(id, unix.IPC_RMID, nil)
			}
			return err
		},
		"memfd": func([]string) error {
			_, err := unix.MemfdCreate("hidden", 0)
			return err
		},
		"fallocate": func([]string) error {
			fd, err := unix.Creat("space", 0o600)
			return cmp.Or(err, unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, 4096))
		},
	}
}

func sockaddr(text string) unix.Sockaddr {
	address := netip.MustParseAddrPort(text)
	return &unix.SockaddrInet4{Addr: address.Addr().As4(), Port: int(address.Port())}
}
