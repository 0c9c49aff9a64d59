// Package sandbox runs one program in isolation.
//
// A program reads only system folders, its interpreter and the folders that it
// is given; writes only to writable ones and a private HOME and TMPDIR; has no
// network, no host socket and none of the worker's environment; cannot signal
// other processes; is bounded in time, memory, processes, disk and output; and
// leaves no process behind, even if the worker is killed. Where those promises
// cannot be kept, Run refuses.
//
// Programs are started by slots: small, long-lived copies of this binary that
// each serve one run at a time. They start as needed and retire when idle.
package sandbox

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"sync"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox/internal/slot"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

// Sandbox runs commands, any number at once.
type Sandbox struct {
	config  Config
	tiers   []Tier // those to try, best first
	foreign bool
	binary  binary

	closed context.Context
	close  context.CancelCauseFunc

	mu    sync.Mutex // held while the site is prepared
	site  *site
	lost  []*site        // no longer intact; runs may still be using them
	inUse sync.WaitGroup // counts runs, which begin only under mu
}

// New checks the settings. It starts nothing until the first run.
func New(config Config) (*Sandbox, error) {
	if toolNames.Load() == nil {
		return nil, problem.New(problem.Internal, "this program did not call sandbox.Init").
			WithHint("call sandbox.Init first in main, or in TestMain")
	}
	tiers, err := tiersOf(config.Mode)
	if err != nil {
		return nil, err
	}
	if config.Limits, err = config.Limits.resolved(); err != nil {
		return nil, err
	}
	if config.Dir == "" {
		return nil, problem.New(problem.Invalid, "the sandbox has no folder").WithHint("set Config.Dir")
	}
	s := &Sandbox{config: config, tiers: tiers, foreign: tiers[0] != None && slot.Foreign()}
	if s.binary, err = openBinary(); err != nil {
		return nil, err
	}
	s.closed, s.close = context.WithCancelCause(context.Background())
	return s, nil
}

// Owner returns who must own a writable folder, and whether that is someone
// other than this process.
func (s *Sandbox) Owner() (uid, gid int, foreign bool) {
	if s.foreign {
		return wire.ScriptID, wire.ScriptID, true
	}
	return os.Geteuid(), os.Getegid(), false
}

// Layout returns the layout for one run. The first call chooses the tier.
func (s *Sandbox) Layout() (Layout, error) {
	site, err := s.ready()
	if err != nil {
		return Layout{}, err
	}
	return site.layout(), nil
}

func (s *site) layout() Layout {
	if s.tier == Namespace {
		return Layout{Tier: s.tier, Home: wire.PrivateDir + "/home", Tmp: "/tmp", private: wire.PrivateDir}
	}
	private := filepath.Join(s.runs(), rand.Text()[:10])
	return Layout{Tier: s.tier, Home: private + "/home", Tmp: private + "/tmp", private: private}
}

// LookPath returns the path in the sandbox of a program, given by its bare
// name or an absolute path. If the sandbox has none, it is a NotFound problem.
func (s *Sandbox) LookPath(name string) (string, error) {
	site, err := s.ready()
	if err != nil {
		return "", err
	}
	return site.lookPath(name)
}

// Run runs c to its end. An error means that it could not be started, or that
// ctx ended, which kills all its processes.
func (s *Sandbox) Run(ctx context.Context, c Command) (Result, error) {
	if err := s.begin(); err != nil {
		return Result{}, err
	}
	defer s.inUse.Done()
	site, err := s.ready()
	if err = cmp.Or(err, context.Cause(ctx)); err != nil {
		return Result{}, err
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	defer context.AfterFunc(s.closed, func() { stop(context.Cause(s.closed)) })()
	return site.run(ctx, c)
}

// ready prepares the site on first use, and again if it is no longer intact.
// A failure is not remembered, so that mending its cause is enough.
func (s *Sandbox) ready() (_ *site, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.closed); err != nil {
		return nil, err
	}
	if s.site != nil && !s.site.intact() {
		s.lost, s.site = append(s.lost, s.site), nil
	}
	if s.site == nil {
		s.site, err = s.prepare()
	}
	return s.site, err
}

// begin counts a run, unless it is too late for Close to wait for it.
func (s *Sandbox) begin() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed.Err() == nil {
		s.inUse.Add(1)
	}
	return context.Cause(s.closed)
}

// Close kills what is running and stops every slot.
func (s *Sandbox) Close() error {
	s.mu.Lock()
	again := s.closed.Err() != nil
	s.close(problem.New(problem.Unavailable, "the sandbox is closed"))
	s.mu.Unlock()
	if again {
		return nil
	}
	s.inUse.Wait()
	err := s.binary.Close()
	for _, site := range append(s.lost, s.site) {
		if site != nil {
			site.slots.close()
			err = errors.Join(err, site.dir.Close())
		}
	}
	return err
}
