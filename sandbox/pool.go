package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kraal/kraal/sandbox/internal/cgroup"
	"github.com/kraal/kraal/sandbox/internal/slot"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

const (
	// idleLife is how long a slot waits for another run before it retires.
	idleLife = 15 * time.Second
	// patience is how long a slot may take to start, or to clear up and exit.
	patience = 30 * time.Second
)

// pool holds the slots that wait for a run. The last one back is the first one
// out, so that those beyond the need grow idle.
type pool struct {
	setup  wire.Setup
	cgroup string // the parent of the slots' cgroups, if they have any
	alive  sync.WaitGroup

	mu   sync.Mutex
	idle []*process
}

// process is the worker's hold on one slot. Closing its socket ends it.
type process struct {
	*wire.Conn
	cmd    *exec.Cmd
	stderr bytes.Buffer
	exited chan struct{}
	retire *time.Timer

	killedFor string // the limit for which its cgroup ended it; set before exited
}

// submit sends a request to an idle slot, or else to a new one.
func (p *pool) submit(request wire.Request, stdio []int) (*process, error) {
	for s := p.take(); s != nil; s = p.take() {
		if s.Send(request, stdio...) == nil {
			return s, nil
		}
		s.end() // something killed it while it waited
	}
	s, err := p.start()
	if err != nil {
		return nil, err
	}
	if err := s.Send(request, stdio...); err != nil {
		return nil, s.failure(err)
	}
	return s, nil
}

func (p *pool) take() *process {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) == 0 {
		return nil
	}
	s := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	s.retire.Stop()
	return s
}

func (p *pool) put(s *process) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, s)
	s.retire = time.AfterFunc(idleLife, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if i := slices.Index(p.idle, s); i >= 0 {
			p.idle = slices.Delete(p.idle, i, i+1)
			_ = s.Close()
		}
	})
}

// close returns once every slot is gone. None may be in use.
func (p *pool) close() {
	for s := p.take(); s != nil; s = p.take() {
		_ = s.Close()
	}
	p.alive.Wait()
}

func (p *pool) start() (*process, error) {
	binary, err := os.Open(filepath.Join(p.setup.Tools, binaryName))
	if err != nil {
		return nil, err
	}
	defer binary.Close()
	path, attr, err := slot.Launch(p.setup.Tier, binary.Name())
	if err != nil {
		return nil, err
	}
	conn, theirs, err := wire.Pair()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	s := &process{Conn: conn, exited: make(chan struct{})}
	s.cmd = &exec.Cmd{
		Path: path, Args: []string{slot.Name}, Dir: "/", Stderr: &s.stderr,
		// One core and a small heap keep a waiting slot cheap.
		Env:        []string{"GOMAXPROCS=1", "GOGC=25", "GORACE=atexit_sleep_ms=0"},
		ExtraFiles: []*os.File{theirs, binary}, SysProcAttr: attr,
	}
	if err := p.launch(s); err != nil {
		_ = conn.Close()
		return nil, err
	}
	_ = theirs.Close() // or we would not see the slot die
	setup := p.setup
	if setup.Tier == wire.Namespace {
		setup.Sockets = setup.View.Sockets()
	}
	return s, s.greet(setup)
}

// launch starts s, in a cgroup of its own if there are any, and sees it out.
func (p *pool) launch(s *process) error {
	after := func() {}
	if p.cgroup != "" {
		group, err := cgroup.New(p.cgroup, p.setup.Memory+slot.Memory, p.setup.Processes+slot.Threads)
		if err != nil {
			return err
		}
		slot.StartIn(s.cmd.SysProcAttr, group.File)
		after = func() {
			if group.OutOfMemory() {
				s.killedFor = wire.Memory
			} else if group.OutOfThreads() {
				s.killedFor = wire.Processes
			}
			_ = group.Remove()
		}
	}
	if err := s.cmd.Start(); err != nil {
		after()
		return fmt.Errorf("start a slot: %w", cmp.Or(errors.Unwrap(err), err))
	}
	p.alive.Go(func() {
		_ = s.cmd.Wait()
		after()
		close(s.exited)
	})
	return nil
}

func (s *process) greet(setup wire.Setup) error {
	var report wire.Report
	err := cmp.Or(s.SetDeadline(time.Now().Add(patience)), s.Send(setup))
	if err == nil {
		_, err = s.Receive(&report)
	}
	if err = cmp.Or(err, s.SetDeadline(time.Time{})); err != nil {
		return s.failure(err)
	}
	if report.Failure != "" {
		s.end()
		return errors.New(report.Failure)
	}
	return nil
}

// interrupt has the slot kill its run, report it and exit.
func (s *process) interrupt() {
	_ = s.CloseWrite()
	_ = s.SetReadDeadline(time.Now().Add(patience))
}

// end returns once the slot is gone.
func (s *process) end() {
	_ = s.Close()
	kill := time.AfterFunc(patience, func() { _ = s.cmd.Process.Kill() })
	defer kill.Stop()
	<-s.exited
}

// failure ends a slot that has stopped answering, and says what became of it.
func (s *process) failure(err error) error {
	s.end()
	lastWords, _, _ := strings.Cut(s.stderr.String(), "\n")
	return fmt.Errorf("the sandbox's slot ended (%s): %s", s.cmd.ProcessState, cmp.Or(lastWords, err.Error()))
}
