package slot

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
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
	host, template int // mount namespaces
	root           *root
	as             *syscall.Credential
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
	if err := r.listenForProxy(proxyAddress); err != nil {
		return 0, err
	}
	// Taking a mount namespace apart is slow, and falls to the last to leave it.
	r.afterReport = append(r.afterReport, func() { n.launcher <- func() { _ = enter(n.host) } })
	return n.bounded(r, 0, func() error {
		return n.launcher.do(func() error {
			if err := n.mountFor(r); err != nil {
				return err
			}
			r.pid, err = r.exec(n.as)
			return err
		})
	})
}

// kill relies on the slot being PID 1: there, -1 means the run and nothing else.
func (*namespace) kill(*run) { _ = unix.Kill(-1, unix.SIGKILL) }

// mountFor moves the calling thread to a new mount namespace, made for r.
func (n *namespace) mountFor(r *run) error {
	var trees []tree
	defer func() { closeTrees(trees) }()
	for _, f := range r.Folders {
		t, err := cloneTree(f.Host, f.At, f.Writable)
		if err != nil {
			return err
		}
		trees = append(trees, t)
	}
	if err := n.root.makeRoom(r.Folders); err != nil {
		return err
	}
	if err := enter(n.template); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	for _, t := range trees {
		if err := t.attach(); err != nil {
			return err
		}
	}
	return n.mountPrivate(r)
}

// mountPrivate mounts one tmpfs for HOME, /tmp and /dev/shm. Whatever the root
// shows below /tmp, such as a virtual environment, is carried over.
func (n *namespace) mountPrivate(r *run) error {
	options := fmt.Sprintf("mode=755,size=%d,nr_inodes=%d", n.Memory+pageSize, n.Memory/inodeSize+16)
	if err := mount("tmpfs", r.Private, "tmpfs", 0, options); err != nil {
		return err
	}
	private, err := unix.Open(r.Private, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	r.meter.tmpfs = os.NewFile(uintptr(private), r.Private)
	r.afterReport = append(r.afterReport, func() { _ = r.meter.tmpfs.Close() })
	for _, name := range []string{"home", "tmp", "shm"} {
		if err := cmp.Or(unix.Mkdirat(private, name, 0o700), unix.Fchownat(private, name, wire.ScriptID, wire.ScriptID, 0)); err != nil {
			return err
		}
	}
	tmp := filepath.Join(r.Private, "tmp")
	for _, name := range n.root.inTmp {
		if err := bind(filepath.Join("/tmp", name), filepath.Join(tmp, name)); err != nil {
			return err
		}
	}
	return mount(tmp, "/tmp", "", unix.MS_BIND|unix.MS_REC, "")
}

func mountNamespace() (int, error) {
	fd, err := unix.Open("/proc/thread-self/ns/mnt", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	return fd, os.NewSyscallError("open the mount namespace", err)
}

func enter(namespace int) error {
	return os.NewSyscallError("setns", unix.Setns(namespace, unix.CLONE_NEWNS))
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
