package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

// plan is all that a trial's process is told.
type plan struct {
	Root      string // the run's temporary folder
	Postgres  string // the folder of PostgreSQL's programs
	Profiles  string // where profiles go, if any are wanted
	Quick     bool
	Row, Side string
}

func (p *plan) binary() string { return filepath.Join(p.Root, "kraal") }
func (p *plan) plugin() string { return filepath.Join(p.Root, "plugin") }

// prepare finds the peers, and makes what all trials share.
func (p *plan) prepare(ctx context.Context) (err error) {
	p.Postgres, err = findPostgres()
	if _, missing := exec.LookPath("bwrap"); missing != nil {
		err = errors.Join(err, errors.New("bwrap is not on PATH; install the package bubblewrap"))
	}
	if err != nil {
		return err
	}
	syscall.Umask(0o022) // under root, PostgreSQL and scripts run as other users
	if err := os.Chmod(p.Root, 0o711); err != nil {
		return err
	}
	if err := writePlugin(p.plugin()); err != nil {
		return err
	}
	build := exec.CommandContext(ctx, "go", "build", "-C", "..", "-buildvcs=false", "-o", p.binary())
	if p.Profiles != "" {
		overlay, err := p.profilingOverlay()
		if err != nil {
			return err
		}
		build.Args = append(build.Args, "-overlay", overlay)
	}
	build.Args, build.Env = append(build.Args, "./cmd/kraal"), append(os.Environ(), "CGO_ENABLED=0", "GOTMPDIR="+p.Root)
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build ../cmd/kraal: %w\n%s", err, out)
	}
	return nil
}

// spawn runs the trial in a new process, so that no side inherits another's heap.
func (p *plan) spawn(ctx context.Context) (float64, error) {
	encoded, err := json.Marshal(p)
	if err != nil {
		return 0, err
	}
	cmd := exec.CommandContext(ctx, self, "trial", string(encoded))
	cmd.Stderr = os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	out, err := cmd.Output()
	if err != nil {
		return 0, err
	}
	return strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
}

const self = "/proc/self/exe"
