package seccomp

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxListeners bounds what a run can make the broker remember.
const maxListeners = 4096

// connect replaces the caller's socket with one that leads to the proxy.
func (b *Broker) connect(c *call) error {
	family, target := c.address()
	if b.Dial == nil || family != unix.AF_INET || target != b.Proxy {
		return unix.ENETUNREACH
	}
	return b.Dial(c.replaceSocket)
}

// bind replaces the caller's Unix socket with one that listens and has no name,
// so that nothing can reach it. LibreOffice will not start without listening
// for other instances of itself.
func (b *Broker) bind(c *call) error {
	if family, _ := c.address(); family != unix.AF_UNIX || len(b.listening) >= maxListeners {
		return unix.EACCES
	}
	dir, err := unix.Open(b.Scratch, unix.O_PATH|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	path := ownFD(dir) + "/socket" // short enough for an address
	if err := cmp.Or(unix.Bind(fd, &unix.SockaddrUnix{Name: path}), unix.Unlink(path), unix.Listen(fd, 1)); err != nil {
		return err
	}
	name, err := os.Readlink(ownFD(fd))
	if err != nil {
		return err
	}
	b.listening[name] = true
	return c.replaceSocket(fd)
}

// listen has nothing left to do for a socket from bind, and refuses any other.
func (b *Broker) listen(c *call) error {
	if name, _ := os.Readlink(c.proc("fd/" + strconv.Itoa(c.int(0)))); !b.listening[name] {
		return unix.EACCES
	}
	return nil
}

// address reads the call's second argument as a struct sockaddr_in.
func (c *call) address() (family uint16, target netip.AddrPort) {
	var raw [8]byte
	_, _ = c.read(raw[:], c.args[1]) // what cannot be read is no allowed address
	return binary.NativeEndian.Uint16(raw[:]),
		netip.AddrPortFrom(netip.AddrFrom4([4]byte(raw[4:])), binary.BigEndian.Uint16(raw[2:]))
}

// replaceSocket puts fd in the place of the call's first argument, with its flags.
func (c *call) replaceSocket(fd int) error {
	info, _ := os.ReadFile(c.proc("fdinfo/" + strconv.Itoa(c.int(0))))
	_, rest, _ := strings.Cut(string(info), "flags:")
	var flags uint32
	if _, err := fmt.Sscanf(rest, "%o", &flags); err != nil {
		return unix.EBADF
	}
	if err := unix.SetNonblock(fd, flags&unix.O_NONBLOCK != 0); err != nil {
		return err
	}
	return ioctl(c.listener, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &addFD{
		id: c.id, flags: unix.SECCOMP_ADDFD_FLAG_SETFD,
		from: uint32(fd), to: uint32(c.int(0)), toFlags: flags & unix.O_CLOEXEC,
	})
}
