package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

var errTooMuchOutput = errors.New("too much output")

// streams carries one run's stdin, stdout and stderr, through pipes that lead
// straight from the worker to the program.
type streams struct {
	ours, their []*os.File // stdin, stdout, stderr
	copying     sync.WaitGroup
	stop        func(cause error)

	mu   sync.Mutex
	room int64 // for more output
}

// openStreams starts copying. It calls stop if the output passes limit, or
// cannot be written.
func openStreams(c Command, limit int64, foreign bool, stop func(error)) (*streams, error) {
	s := &streams{room: limit, stop: stop}
	for fd := range 3 {
		ours, theirs, err := os.Pipe()
		if fd == 0 {
			ours, theirs = theirs, ours
		}
		if err == nil {
			s.ours, s.their = append(s.ours, ours), append(s.their, theirs)
		}
		if err == nil && foreign { // or the program could not open /dev/stdout
			err = theirs.Chown(wire.ScriptID, wire.ScriptID)
		}
		if err != nil {
			s.closeTheirs()
			s.finish()
			return nil, err
		}
	}
	if c.Stdin == nil {
		_ = s.ours[0].Close()
	} else {
		go func() {
			_, _ = io.Copy(s.ours[0], c.Stdin) // a program need not read it all
			_ = s.ours[0].Close()
		}()
	}
	s.copying.Go(func() { s.copy(cmp.Or(c.Stdout, io.Discard), s.ours[1]) })
	s.copying.Go(func() { s.copy(cmp.Or(c.Stderr, io.Discard), s.ours[2]) })
	return s, nil
}

func (s *streams) theirs() []int {
	return []int{int(s.their[0].Fd()), int(s.their[1].Fd()), int(s.their[2].Fd())}
}

func (s *streams) closeTheirs() {
	for _, pipe := range s.their {
		_ = pipe.Close()
	}
}

// finish delivers what is still in the pipes, without waiting for more.
func (s *streams) finish() {
	for _, pipe := range s.ours {
		_ = pipe.SetReadDeadline(time.Now())
	}
	s.copying.Wait()
	for _, pipe := range s.ours {
		_ = pipe.Close()
	}
}

func (s *streams) copy(to io.Writer, pipe *os.File) {
	buffer := make([]byte, 512) // most runs say little
	for {
		n, err := pipe.Read(buffer)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			n = readNow(pipe, buffer)
		}
		if n <= 0 {
			return
		}
		if err := s.write(to, buffer[:n]); err != nil {
			s.stop(err)
			return
		}
		if n == len(buffer) && n < 64<<10 {
			buffer = make([]byte, 64<<10)
		}
	}
}

// readNow reads what pipe holds, whatever its deadline.
func readNow(pipe *os.File, buffer []byte) (n int) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { n, _ = unix.Read(int(fd), buffer) })
	}
	return n
}

func (s *streams) write(to io.Writer, data []byte) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	fits := min(int64(len(data)), s.room)
	s.room -= fits
	if _, err := to.Write(data[:fits]); err != nil {
		return fmt.Errorf("keep the script's output: %w", err)
	}
	if fits < int64(len(data)) {
		return errTooMuchOutput
	}
	return nil
}
