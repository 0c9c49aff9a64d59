package slot

import (
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/census"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

const (
	// interval is the least time between two samples.
	interval = 20 * time.Millisecond

	pageSize  = 4 << 10
	inodeSize = 1 << 10 // what tmpfs reckons for a file
)

// limits keeps the limits on memory, processes and disk, for either tier.
type limits struct{ wire.Setup }

// meter is what a run's use is measured against.
type meter struct {
	began   time.Time
	folders []string        // the writable ones, on the host
	devices map[uint64]bool // those that hold them
	size    int64           // of the folders, at the start
	disk    diskWatch
	family  census.Family
	tmpfs   *os.File // the private folder, if it is in memory
}

// bounded calls start, which sets r.pid, under the kernel's own limits. Those
// lie just past the configured ones: they hold a run back until a sample finds
// it over. others is how many more threads its user may have outside the run.
func (l limits) bounded(r *run, others uint64, start func() error) (int, error) {
	m := &r.meter
	m.devices = map[uint64]bool{}
	for _, f := range r.Folders {
		var stat unix.Stat_t
		if f.Writable && unix.Stat(f.Host, &stat) == nil {
			m.folders, m.devices[stat.Dev] = append(m.folders, f.Host), true
		}
	}
	spare := m.spare()
	if spare < 0 {
		return 0, errNoRoom
	}
	m.weigh(r.Folders, l.Disk)
	m.began, m.family.Ancestor = time.Now(), os.Getpid()
	for resource, value := range map[int]uint64{
		unix.RLIMIT_NPROC: uint64(l.Processes) + Threads + others,
		unix.RLIMIT_FSIZE: uint64(m.size + min(l.Disk, spare) + 1),
	} {
		restore, err := lower(resource, value)
		if err != nil {
			return 0, err
		}
		defer restore()
	}
	err := start()
	return r.pid, err
}

// lower sets one of the slot's own soft limits, for a child to inherit.
func lower(resource int, value uint64) (restore func(), err error) {
	var old unix.Rlimit
	if err := unix.Getrlimit(resource, &old); err != nil {
		return nil, os.NewSyscallError("getrlimit", err)
	}
	err = unix.Setrlimit(resource, &unix.Rlimit{Cur: min(value, old.Cur), Max: old.Max})
	return func() { _ = unix.Setrlimit(resource, &old) }, os.NewSyscallError("setrlimit", err)
}

// watch gives each check a goroutine, so that a run cannot put off one by
// making another slow. A brief run gets only the look at its end.
func (l limits) watch(r *run, over <-chan struct{}) string {
	polls := []func(*meter) string{l.checkProcesses, checkReserve, l.pollDisk}
	ended, passed := make(chan struct{}), make(chan string, len(polls))
	defer close(ended)
	sampling := time.AfterFunc(interval, func() {
		for _, check := range polls {
			go func() { passed <- r.meter.sample(check, ended) }()
		}
	})
	defer sampling.Stop()
	select {
	case limit := <-passed:
		return limit
	case <-over:
	}
	for _, check := range []func(*meter) string{l.checkProcesses, checkReserve, l.checkDisk} {
		if limit := check(&r.meter); limit != "" {
			return limit
		}
	}
	return ""
}

// sample repeats check until it names a limit, or ended closes. A check that
// is slow is made less often.
func (m *meter) sample(check func(*meter) string, ended <-chan struct{}) string {
	for {
		began := time.Now()
		if limit := check(m); limit != "" {
			return limit
		}
		took := time.Since(began)
		select {
		case <-ended:
			return ""
		case <-time.After(interval + min(20*took, 5*interval+2*took)):
		}
	}
}

func (l limits) checkProcesses(m *meter) string {
	var inFiles int64
	var fs unix.Statfs_t
	if m.tmpfs != nil && unix.Fstatfs(int(m.tmpfs.Fd()), &fs) == nil {
		inFiles = int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*inodeSize
	}
	switch processes := m.processes(); {
	case census.Threads(processes) > l.Processes:
		return wire.Processes
	case census.HoldMore(processes, l.Memory-inFiles):
		return wire.Memory
	}
	return ""
}

func (m *meter) processes() []census.Process {
	if !hasChildren() {
		return nil
	}
	return m.family.Members()
}
