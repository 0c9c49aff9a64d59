package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"
)

// trial is one measurement of one side of a row.
type trial struct {
	plan
	dir  string
	undo []func() error
	// toggleServerProfile starts or stops the profile of a Kraal server, if there is one.
	toggleServerProfile func() error
}

// runTrial prints the figure of the trial in an encoded plan.
func runTrial(ctx context.Context, encoded string) error {
	t := &trial{toggleServerProfile: func() error { return nil }}
	if err := json.Unmarshal([]byte(encoded), &t.plan); err != nil {
		return err
	}
	r, err := findRow(t.Row)
	if err != nil {
		return err
	}
	if t.dir, err = os.MkdirTemp(t.Root, "trial-"); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Minute)
	defer cancel()
	var got float64
	if err = os.Chmod(t.dir, 0o711); err == nil {
		got, err = map[string]side{"kraal": r.kraal, "peer": r.peer}[t.Side](ctx, t)
	}
	if err := errors.Join(err, t.stopAll(), os.RemoveAll(t.dir)); err != nil {
		return err
	}
	fmt.Println(got)
	return nil
}

// size scales an amount of work to the mode.
func (t *trial) size(full int) int {
	if t.Quick {
		return full / 10
	}
	return full
}

func (t *trial) onStop(undo func() error) { t.undo = append(t.undo, undo) }

// stopAll stops what the trial has started so far, last first.
func (t *trial) stopAll() (err error) {
	for _, undo := range slices.Backward(t.undo) {
		err = errors.Join(err, undo())
	}
	t.undo = nil
	return err
}

// serve starts a server that runs until stopAll, and returns its stdout. It gets a
// process group of its own, so that after Ctrl-C its clients can leave first.
func (t *trial) serve(cmd *exec.Cmd, as *syscall.Credential) (*bufio.Reader, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Credential: as}
	cmd.Stderr = struct{ *os.File }{os.Stderr} // through a pipe: a terminal may stop other groups' writes
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	t.onStop(func() error {
		defer time.AfterFunc(30*time.Second, func() { _ = cmd.Process.Kill() }).Stop()
		if err := errors.Join(cmd.Process.Signal(os.Interrupt), cmd.Wait()); err != nil {
			return fmt.Errorf("%s: %w", cmd.Path, err)
		}
		return nil
	})
	return bufio.NewReader(stdout), nil
}

// rate times work that does n things, and returns how many it did in a second.
func (t *trial) rate(n int, work func() error) (perSecond float64, err error) {
	err = t.profile(func() error {
		start := time.Now()
		err := work()
		perSecond = float64(n) / time.Since(start).Seconds()
		return err
	})
	return perSecond, err
}

// latency calls work with the numbers below warm+n, resting before each call. It
// returns the median time of the last n, in milliseconds.
func (t *trial) latency(ctx context.Context, warm, n int, work func(i int) error) (float64, error) {
	const rest = 10 * time.Millisecond
	var times []float64
	err := t.profile(func() error {
		for i := range warm + n {
			if err := sleep(ctx, rest); err != nil {
				return err
			}
			start := time.Now()
			if err := work(i); err != nil {
				return err
			}
			times = append(times, time.Since(start).Seconds()*1000)
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	return median(times[warm:]), nil
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// eventually repeats a check until it passes or patience ends, and returns its last error.
func eventually(ctx context.Context, patience time.Duration, check func() error) error {
	for start := time.Now(); ; {
		if err := check(); err == nil || time.Since(start) > patience || sleep(ctx, 20*time.Millisecond) != nil {
			return err
		}
	}
}
