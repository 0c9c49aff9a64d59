package slot

import (
	"cmp"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/census"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

const (
	// interval is the least time between two samples. A sample that is slow to
	// take is taken less often, to keep to a twentieth of a core.
	interval = 20 * time.Millisecond
	// fastestDisk, in bytes a second, is more than any run can write. It spares
	// a brief run a second walk through its folders.
	fastestDisk = 32 << 30
	// slotThreads is room for the slot, which may count as the script's user.
	slotThreads = 16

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
	spare   int64           // the free space above the reserve, at the start
	tmpfs   *os.File        // the private folder, if it is in memory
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
	m.began, m.size, m.spare = time.Now(), census.Size(m.folders), spare(m.folders)
	for resource, value := range map[int]uint64{
		unix.RLIMIT_NPROC: uint64(l.Processes) + slotThreads + others,
		unix.RLIMIT_FSIZE: uint64(m.size + l.Disk + 1),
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

// watch samples the folders apart from the rest, so that a run cannot put off
// the quick checks by making many files.
func (l limits) watch(r *run, over <-chan struct{}) string {
	m := &r.meter
	ended, disk := make(chan struct{}), make(chan string, 1)
	defer close(ended)
	quick := func() string { return cmp.Or(l.checkProcesses(m), m.checkReserve()) }
	walks := time.AfterFunc(interval, func() { disk <- sample(ended, func() string { return l.checkDisk(m) }) })
	defer walks.Stop()
	for next := time.NewTimer(interval); ; {
		select {
		case limit := <-disk:
			return limit
		case <-over:
			return cmp.Or(quick(), l.checkDisk(m))
		case began := <-next.C:
			if limit := quick(); limit != "" {
				return limit
			}
			next.Reset(pause(began))
		}
	}
}

// sample repeats check until it names a limit, or ended closes.
func sample(ended <-chan struct{}, check func() string) string {
	for {
		began := time.Now()
		if limit := check(); limit != "" {
			return limit
		}
		select {
		case <-ended:
			return ""
		case <-time.After(pause(began)):
		}
	}
}

func pause(sampleBegan time.Time) time.Duration {
	return min(max(interval, 20*time.Since(sampleBegan)), time.Second)
}

func (l limits) checkProcesses(m *meter) string {
	var inFiles int64
	var fs unix.Statfs_t
	if m.tmpfs != nil && unix.Fstatfs(int(m.tmpfs.Fd()), &fs) == nil {
		inFiles = int64(fs.Blocks-fs.Bfree)*fs.Bsize + int64(fs.Files-fs.Ffree)*inodeSize
	}
	switch processes := survivors(); {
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
	if census.Size(m.folders)+census.Unlinked(survivors(), m.devices)-m.size > l.Disk {
		return wire.Disk
	}
	return ""
}

// checkReserve ends a run during which the disk has filled into its reserve,
// by whatever means. A disk that was that full before still gives a little.
func (m *meter) checkReserve() string {
	const little = 1 << 20
	if spare(m.folders) < min(0, m.spare-little) {
		return wire.Reserve
	}
	return ""
}

// spare returns the least free space of the disks that hold dirs, less their
// reserve: a tenth of the disk, up to 1 GiB.
func spare(dirs []string) int64 {
	least := int64(census.Unbounded)
	for _, dir := range dirs {
		var fs unix.Statfs_t
		if unix.Statfs(dir, &fs) == nil && fs.Blocks > 0 {
			least = min(least, int64(fs.Bavail)*fs.Bsize-min(int64(fs.Blocks)*fs.Bsize/10, 1<<30))
		}
	}
	return least
}

func survivors() []census.Process {
	if !hasChildren() {
		return nil
	}
	return census.Descendants(os.Getpid())
}
