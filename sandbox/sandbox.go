// Package sandbox runs one program in isolation.
//
// A program reads only system folders, its interpreter and the folders that it
// is given; writes only to writable ones and a private HOME and TMPDIR; has no
// network, no host socket and none of the worker's environment; cannot signal
// other processes; is bounded in time, memory, processes, disk and output; and
// leaves no process behind, even if the worker is killed. Where those promises
// cannot be kept, Run refuses.
package sandbox

import (
	"context"
	"errors"
)

// Tool is a program built into this binary. It gets the arguments after its
// name, and returns its exit status.
type Tool func(args []string) int

// Init must come first in main or TestMain. It turns the process into a slot,
// or into the tool that it was started as, or else returns. Each tool is on
// the sandbox's PATH under its name.
func Init(tools map[string]Tool) {}

// Sandbox runs commands, any number at once.
type Sandbox struct{}

// New checks the settings. It starts nothing until the first run.
func New(Config) (*Sandbox, error) { return nil, errors.ErrUnsupported }

// Owner returns who must own a writable folder, and whether that is someone
// other than this process.
func (s *Sandbox) Owner() (uid, gid int, foreign bool) { return 0, 0, false }

// Layout returns the layout for one run. The first call chooses the tier.
func (s *Sandbox) Layout() (Layout, error) { return Layout{}, errors.ErrUnsupported }

// LookPath returns the path in the sandbox of a program, given by its bare
// name or an absolute path. If the sandbox has none, it is a NotFound problem.
func (s *Sandbox) LookPath(name string) (string, error) { return "", errors.ErrUnsupported }

// Run runs c to its end. An error means that it could not be started, or that
// ctx ended, which kills all its processes.
func (s *Sandbox) Run(ctx context.Context, c Command) (Result, error) {
	return Result{}, errors.ErrUnsupported
}

// Close kills what is running and stops every slot.
func (s *Sandbox) Close() error { return nil }
