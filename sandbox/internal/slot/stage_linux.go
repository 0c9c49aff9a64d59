package slot

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

// stage is what the namespace tier can make for a run before it knows the run. A
// slot makes it while it waits, when no script is alive to reach it, and uses it once.
type stage struct {
	mounts  *os.File // a copy of the template namespace, with a private folder
	private *os.File
	proxy   *net.TCPListener
}

func (s *stage) close() {
	_, _ = s.mounts.Close(), s.private.Close() // either may be nil
	if s.proxy != nil {
		_ = s.proxy.Close()
	}
}

// setStage sees to it that there is a next stage, and leaves the calling thread in
// the host's mount namespace.
func (n *namespace) setStage() error {
	if n.next != nil {
		return nil
	}
	s := new(stage)
	if err := cmp.Or(n.furnish(s), enter(n.host)); err != nil {
		s.close()
		return err
	}
	n.next = s
	return nil
}

func (n *namespace) furnish(s *stage) (err error) {
	if err := enter(n.template); err != nil {
		return err
	}
	if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
		return os.NewSyscallError("unshare", err)
	}
	if s.mounts, err = mountNamespace(); err != nil {
		return err
	}
	if err := n.mountPrivate(s); err != nil {
		return err
	}
	s.proxy, err = listen(proxyAddress)
	return err
}

// mountPrivate mounts one tmpfs for HOME, /tmp and /dev/shm. Whatever the root
// shows below /tmp, such as a virtual environment, is carried over.
func (n *namespace) mountPrivate(s *stage) error {
	options := fmt.Sprintf("mode=755,size=%d,nr_inodes=%d", n.Memory+pageSize, n.Memory/inodeSize+16)
	if err := mount("tmpfs", wire.PrivateDir, "tmpfs", 0, options); err != nil {
		return err
	}
	private, err := unix.Open(wire.PrivateDir, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	s.private = os.NewFile(uintptr(private), wire.PrivateDir)
	for _, name := range []string{"home", "tmp", "shm"} {
		if err := cmp.Or(unix.Mkdirat(private, name, 0o700), unix.Fchownat(private, name, wire.ScriptID, wire.ScriptID, 0)); err != nil {
			return err
		}
	}
	const tmp = wire.PrivateDir + "/tmp"
	for _, name := range n.root.inTmp {
		if err := bind(filepath.Join("/tmp", name), filepath.Join(tmp, name)); err != nil {
			return err
		}
	}
	return mount(tmp, "/tmp", "", unix.MS_BIND|unix.MS_REC, "")
}

// takeStage gives r the next stage, with r's folders, and moves the calling thread into it.
func (n *namespace) takeStage(r *run) error {
	if err := n.setStage(); err != nil {
		return err
	}
	s := n.next
	n.next, r.meter.tmpfs = nil, s.private
	if r.afterReport = append(r.afterReport, s.close); r.Proxy {
		r.serveProxy(s.proxy)
	} else {
		_ = s.proxy.Close()
	}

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
	if err := enter(s.mounts); err != nil {
		return err
	}
	for _, t := range trees {
		if err := t.attach(); err != nil {
			return err
		}
	}
	return nil
}
