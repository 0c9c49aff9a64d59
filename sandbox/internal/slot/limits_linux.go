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
	// fastestDisk, in bytes a second, is more than any run can write. It spares
	// a brief run a second walk through its folders.
	fastestDisk = 32 << 30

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
	m.began, m.size, m.family.Ancestor = time.Now(), census.Size(m.folders), os.Getpid()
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
	checks := []func(*meter) string{l.checkProcesses, checkReserve, l.checkDisk}
	ended, passed := make(chan struct{}), make(chan string, len(checks))
	defer close(ended)
	sampling := time.AfterFunc(interval, func() {
		for _, check := range checks {
			go func() { passed <- r.meter.sample(check, ended) }()
		}
	})
	defer sampling.Stop()
	select {
	case limit := <-passed:
		return limit
	case <-over:
	}
	for _, check := range checks {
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

func (l limits) checkDisk(m *meter) string {
	if time.Since(m.began).Seconds()*fastestDisk < float64(l.Disk) {
		return ""
	}
	if census.Size(m.folders)+census.Unlinked(m.processes(), m.devices)-m.size > l.Disk {
		return wire.Disk
	}
	return ""
}

// checkReserve ends a run if a disk that it writes to has filled, by whatever
// means, into the part kept for the log.
func checkReserve(m *meter) string {
	if m.spare() < 0 {
		return wire.Reserve
	}
	return ""
}

// spare returns the least free space on the run's disks, less their reserve:
// a quarter of the disk, up to 1 GiB.
func (m *meter) spare() int64 {
	least := int64(census.Unbounded)
	for _, dir := range m.folders {
		var fs unix.Statfs_t
		if unix.Statfs(dir, &fs) == nil && fs.Blocks > 0 {
			least = min(least, int64(fs.Bavail)*fs.Bsize-min(int64(fs.Blocks)*fs.Bsize/4, 1<<30))
		}
	}
	return least
}

func (m *meter) processes() []census.Process {
	if !hasChildren() {
		return nil
	}
	return m.family.Members()
}
