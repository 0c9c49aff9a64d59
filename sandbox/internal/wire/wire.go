// Package wire is what a worker and a slot say to each other over a Unix
// socket: values, each with any open files that go with it.
//
// The worker sends a Setup and gets a Report. Then, any number of times, it
// sends a Request and gets Reports, of which the last has Done set. When the
// worker's side closes, for whatever reason, the slot ends its run and exits.
package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/gob"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const maxFiles = 3 // stdin, stdout and stderr

// Conn is one end of the socket. Any goroutine may send; one may receive.
// Values travel as gob, which keeps strings that are not UTF-8.
type Conn struct {
	*net.UnixConn

	sending sync.Mutex
	out, in bytes.Buffer
	enc     *gob.Encoder
	dec     *gob.Decoder
}

// Pair returns the worker's end of a new socket, and the file for the slot's.
func Pair() (*Conn, *os.File, error) {
	fds, err := socketpair()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(fds[1]), "slot")
	ours, err := Open(fds[0])
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

// socketpair holds ForkLock because macOS has no SOCK_CLOEXEC. A copy of the
// worker's end in some other child would keep the slot from seeing it close.
func socketpair() ([2]int, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	if err == nil {
		unix.CloseOnExec(fds[0])
		unix.CloseOnExec(fds[1])
	}
	return fds, err
}

// Open takes over fd as one end.
func Open(fd int) (*Conn, error) {
	conn, err := Socket(fd)
	if err != nil {
		return nil, err
	}
	socket, ok := conn.(*net.UnixConn)
	if !ok {
		return nil, errors.Join(unix.EAFNOSUPPORT, conn.Close())
	}
	c := &Conn{UnixConn: socket}
	c.enc, c.dec = gob.NewEncoder(&c.out), gob.NewDecoder(&c.in)
	return c, nil
}

// Socket takes over fd as a connection.
func Socket(fd int) (net.Conn, error) {
	file := os.NewFile(uintptr(fd), "socket")
	defer file.Close()
	return net.FileConn(file)
}

// Send writes v with copies of fds.
func (c *Conn) Send(v any, fds ...int) error {
	c.sending.Lock()
	defer c.sending.Unlock()
	c.out.Reset()
	c.out.WriteString("size")
	if err := c.enc.Encode(v); err != nil {
		return err
	}
	frame := c.out.Bytes()
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	n, _, err := c.WriteMsgUnix(frame, rights, nil)
	if err == nil && n < len(frame) {
		_, err = c.Write(frame[n:])
	}
	return err
}

// Receive reads the next value into v. The caller must close the descriptors.
func (c *Conn) Receive(v any) (fds []int, err error) {
	var size [4]byte
	rights := make([]byte, unix.CmsgSpace(4*maxFiles))
	n, rightsLen, _, _, err := c.ReadMsgUnix(size[:], rights)
	if err != nil {
		return nil, err
	}
	if messages, _ := unix.ParseSocketControlMessage(rights[:rightsLen]); len(messages) > 0 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if _, err = io.ReadFull(c, size[n:]); err == nil {
		_, err = io.CopyN(&c.in, c, int64(binary.BigEndian.Uint32(size[:])))
	}
	if err == nil {
		err = c.dec.Decode(v)
	}
	if err != nil {
		Close(fds...)
		return nil, err
	}
	return fds, nil
}

// Close closes descriptors that hold no unwritten data.
func Close(fds ...int) {
	for _, fd := range fds {
		_ = unix.Close(fd)
	}
}
