package slot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/seccomp"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

// namespace is the tier whose slot is PID 1 of namespaces of its own.
//
// It keeps two mount namespaces: a copy of the host's, and a template that
// holds only the read-only root. One thread, confined once, starts every run:
// it picks up the run's folders in the first, and mounts them in a fresh copy
// of the second. So no run's namespace ever holds the host's tree.
type namespace struct {
	limits
	launcher       thread
	host, template *os.File // mount namespaces
	root           *root
	as             *syscall.Credential
	next           *stage // only the launcher touches it
}

func newNamespace(setup wire.Setup) (jail, error) {
	if os.Getpid() != 1 {
		return nil, errors.New("the slot has no PID namespace")
	}
	n := &namespace{limits: limits{Setup: setup}, launcher: newThread()}
	if os.Geteuid() != wire.ScriptID {
		n.as = &syscall.Credential{Uid: wire.ScriptID, Gid: wire.ScriptID}
	}
	// With hidepid, scripts do not see the slot.
	if err := mount("proc", "/proc", "proc", unix.MS_NOEXEC, "hidepid=2"); err != nil {
		return nil, err
	}
	if err := cmp.Or(unix.Sethostname([]byte(hostname)), raiseLoopback()); err != nil {
		return nil, fmt.Errorf("set up the network: %w", err)
	}
	return n, n.launcher.do(func() (err error) {
		if n.host, err = mountNamespace(); err != nil {
			return err
		}
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return os.NewSyscallError("unshare", err)
		}
		if n.root, err = buildRoot(setup); err != nil {
			return err
		}
		if n.template, err = mountNamespace(); err != nil {
			return err
		}
		return cmp.Or(enter(n.host), limitCapabilities(), seccomp.Namespace())
	})
}

func (n *namespace) start(r *run) (pid int, err error) {
	// Taking a mount namespace apart is slow, and falls to the last to leave it.
	r.afterReport = append(r.afterReport, func() {
		n.launcher <- func() { _ = n.setStage() } // or the next run tries, and reports it
	})
	return n.bounded(r, 0, func() error {
		return n.launcher.do(func() error {
			if err := n.takeStage(r); err != nil {
				return err
			}
			r.pid, err = r.exec(n.as)
			return err
		})
	})
}

// kill relies on the slot being PID 1: there, -1 means the run and nothing else.
func (*namespace) kill(*run) { _ = unix.Kill(-1, unix.SIGKILL) }

func mountNamespace() (*os.File, error) {
	fd, err := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("open the mount namespace", err)
	}
	return os.NewFile(uintptr(fd), "mount namespace"), nil
}

func enter(namespace *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNS))
}

// raiseLoopback lets a run's processes reach each other and the proxy.
func raiseLoopback() error {
	// Without this, a closed port would stay taken into the next run. It sets
	// the slot's own network namespace only.
	_ = os.WriteFile("/proc/sys/net/ipv4/tcp_max_tw_buckets", []byte("0"), 0)
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer wire.Close(fd)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, lo)
}
