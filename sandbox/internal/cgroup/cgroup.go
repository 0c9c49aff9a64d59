// Package cgroup puts each slot in a control group of its own, where the
// worker has been delegated some.
//
// That is so if the parent of the worker's cgroup v2 bears systemd's mark of
// delegation, as under Delegate=yes with DelegateSubgroup=. Being able to write
// to a cgroup, as root always is, is no sign of being meant to.
package cgroup

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	mountPoint = "/sys/fs/cgroup"
	prefix     = "kraal-%d-" // of a group's name, with its worker's process id
)

// Delegated returns the cgroup in which to make others, or "" if there is none.
func Delegated() string {
	groups, _ := os.ReadFile("/proc/self/cgroup")
	own, unified := strings.CutPrefix(strings.TrimSpace(string(groups)), "0::/")
	if !unified || own == "" {
		return ""
	}
	parent := filepath.Join(mountPoint, filepath.Dir(own))
	for _, mark := range []string{"user.delegate", "trusted.delegate"} {
		value := make([]byte, 1)
		_, err := unix.Getxattr(parent, mark, value)
		if err == nil && value[0] == '1' && write(parent, "cgroup.subtree_control", "+memory +pids") == nil {
			sweep(parent)
			return parent
		}
	}
	return ""
}

// sweep removes the empty groups of workers that were killed.
func sweep(parent string) {
	entries, _ := os.ReadDir(parent)
	for _, entry := range entries {
		var pid int
		if _, err := fmt.Sscanf(entry.Name(), prefix, &pid); err == nil && errors.Is(unix.Kill(pid, 0), unix.ESRCH) {
			_ = os.Remove(filepath.Join(parent, entry.Name()))
		}
	}
}

// Group is a cgroup that we made.
type Group struct{ *os.File }

// New makes a group in parent. If its members pass the limit on memory, the
// kernel kills them all.
func New(parent string, memory int64, threads int) (*Group, error) {
	dir, err := os.MkdirTemp(parent, fmt.Sprintf(prefix, os.Getpid()))
	if err != nil {
		return nil, err
	}
	_ = write(dir, "memory.swap.max", "0") // missing where swap is not accounted
	file, err := os.Open(dir)
	if err = cmp.Or(err,
		write(dir, "memory.max", strconv.FormatInt(memory, 10)),
		write(dir, "memory.oom.group", "1"),
		write(dir, "pids.max", strconv.Itoa(threads)),
	); err != nil {
		return nil, errors.Join(err, file.Close(), os.Remove(dir))
	}
	return &Group{file}, nil
}

// OutOfMemory reports whether the group has been killed for want of memory.
func (g *Group) OutOfMemory() bool { return g.counted("memory.events", "oom_kill") }

// OutOfThreads reports whether a member has been refused a fork.
func (g *Group) OutOfThreads() bool { return g.counted("pids.events", "max") }

func (g *Group) counted(file, key string) bool {
	text, _ := os.ReadFile(filepath.Join(g.Name(), file))
	for line := range strings.Lines(string(text)) {
		if count, ok := strings.CutPrefix(line, key+" "); ok {
			return count != "0\n"
		}
	}
	return false
}

// Remove kills any members, and removes the group once they are gone.
func (g *Group) Remove() error {
	defer g.Close()
	err := write(g.Name(), "cgroup.kill", "1")
	for wait := time.Millisecond; wait < 30*time.Second; wait *= 2 {
		if err = os.Remove(g.Name()); !errors.Is(err, unix.EBUSY) {
			break
		}
		time.Sleep(wait)
	}
	return err
}

func write(dir, file, value string) error {
	return os.WriteFile(filepath.Join(dir, file), []byte(value), 0)
}
