package seccomp

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/census"
)

// Broker decides the calls that the Landlock filter holds back. A script can
// change its memory after the broker has read it, so a call with a pointer in
// it is never let through: the broker does the work itself, on its own copy.
type Broker struct {
	// Writable are the real paths of the folders where metadata may change.
	Writable []string
	// Proxy is the one address that can be connected to. Dial gives a socket
	// that leads there to use; if it is nil, nothing does.
	Proxy netip.AddrPort
	Dial  func(use func(fd int) error) error
	// Scratch is a folder in which the broker may make a file for a moment.
	Scratch string

	listening map[string]bool // the sockets that bind gave out, by their names in /proc
}

// notification is struct seccomp_notif.
type notification struct {
	id        uint64
	thread, _ uint32
	number, _ uint32
	_         uint64
	args      [6]uint64
}

// response is struct seccomp_notif_resp.
type response struct {
	id    uint64
	_     int64
	errno int32
	flags uint32
}

// addFD is struct seccomp_notif_addfd.
type addFD struct {
	id                       uint64
	flags, from, to, toFlags uint32
}

// A call is a system call that waits for its answer.
type call struct {
	notification
	listener int
}

// Serve answers until no process is left under the filter, and closes listener.
func (b *Broker) Serve(listener int) {
	defer unix.Close(listener)
	b.listening = map[string]bool{}
	for {
		ready := []unix.PollFd{{Fd: int32(listener), Events: unix.POLLIN}}
		if _, err := unix.Poll(ready, -1); errors.Is(err, unix.EINTR) {
			continue
		} else if err != nil || ready[0].Revents&(unix.POLLHUP|unix.POLLNVAL) != 0 {
			return
		}
		c := call{listener: listener}
		if ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification) == nil {
			_ = ioctl(listener, unix.SECCOMP_IOCTL_NOTIF_SEND, new(b.answer(&c))) // fails if the caller has died
		}
	}
}

func (b *Broker) answer(c *call) response {
	var err error
	switch {
	case c.number == unix.SYS_CONNECT:
		err = b.connect(c)
	case c.number == unix.SYS_BIND:
		err = b.bind(c)
	case c.number == unix.SYS_LISTEN:
		err = b.listen(c)
	case slices.Contains(signalCalls(), c.number):
		if err = maySignal(c.int(0)); err == nil {
			return response{id: c.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
		}
	default:
		err = b.change(c)
	}
	if err == nil {
		return response{id: c.id}
	}
	errno, ok := errors.AsType[unix.Errno](err)
	if !ok {
		errno = unix.EPERM
	}
	return response{id: c.id, errno: -int32(errno)}
}

// maySignal allows the slot's descendants and their groups as targets. A run
// begins a session, so none of its groups has a member from outside.
func maySignal(target int) error {
	slot := os.Getpid()
	if target == 0 {
		return nil
	}
	if target < 0 {
		if slices.ContainsFunc(census.Descendants(slot), func(p census.Process) bool { return p.Group == -target }) {
			return nil
		}
		return unix.ESRCH
	}
	for p, ok := census.Find(target); ok; p, ok = census.Find(p.Parent) {
		if p.Parent == slot {
			return nil
		}
	}
	return unix.ESRCH
}

func (c *call) int(arg int) int { return int(int32(c.args[arg])) }

func (c *call) proc(name string) string { return fmt.Sprintf("/proc/%d/%s", c.thread, name) }

// read copies the caller's memory, up to the first page that is not mapped.
func (c *call) read(into []byte, address uint64) (int, error) {
	local := unix.Iovec{Base: &into[0]}
	local.SetLen(len(into))
	n, err := unix.ProcessVMReadv(int(c.thread), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(into)}}, 0)
	return max(n, 0), err
}

func ioctl[T any](fd int, request uintptr, arg *T) error {
	for {
		switch _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg))); errno {
		case 0:
			return nil
		case unix.EINTR:
		default:
			return errno
		}
	}
}
