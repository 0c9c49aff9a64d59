package slot

import (
	"time"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/diskuse"
	"github.com/kraal/kraal/sandbox/internal/census"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

const (
	// fastestDisk, in bytes a second, is more than any run can write. It spares
	// a brief run a second walk through its folders.
	fastestDisk = 32 << 30
	// leisure is how many times as long as a walk took the next may be put off.
	leisure = 30
	// firstWalk is how long that may be if the worker has spared the run its first.
	firstWalk = time.Second
)

// diskWatch says when a run's folders must be walked again, which takes long if
// they hold many files. That is as soon as their disks have given out, to anyone,
// all that the run had left. Otherwise only sparse files and hard links can have
// taken it over its limit, and those fill no disk, so there is no hurry.
type diskWatch struct {
	left int64     // of the limit, if the run took all that the disks gave out
	free int64     // on the disks, at the last look
	due  time.Time // of the next walk, at the latest
}

// weigh notes what the writable folders hold before the run. It walks only those
// of which the worker does not know that.
func (m *meter) weigh(folders []wire.Folder, limit int64) {
	walking, known := time.Now(), false
	for _, f := range folders {
		if f.Writable && f.Weight > 0 {
			m.size, known = m.size+f.Weight, true
		} else if f.Writable {
			m.size += census.Size([]string{f.Host})
		}
	}
	m.disk.free = m.free()
	if m.disk.walked(walking, limit); known {
		m.disk.due = m.disk.due.Add(firstWalk)
	}
}

// walked notes a walk that began at the given time.
func (w *diskWatch) walked(began time.Time, left int64) {
	w.left, w.due = left, time.Now().Add(leisure*time.Since(began))
}

// mustWalk notes the disks' free space. What is freed is not given back to the
// run, since it may be another's.
func (w *diskWatch) mustWalk(free int64) bool {
	w.left, w.free = w.left-max(w.free-free, 0), free
	return w.left < 0 || time.Now().After(w.due)
}

// pollDisk is checkDisk for a run that goes on. One goroutine at a time may call it.
func (l limits) pollDisk(m *meter) string {
	if !m.disk.mustWalk(m.free()) {
		return ""
	}
	began := time.Now()
	if m.disk.walked(began, l.Disk-m.growth()); m.disk.left < 0 {
		return wire.Disk
	}
	return ""
}

func (l limits) checkDisk(m *meter) string {
	if time.Since(m.began).Seconds()*fastestDisk >= float64(l.Disk) && m.growth() > l.Disk {
		return wire.Disk
	}
	return ""
}

func (m *meter) growth() int64 {
	return census.Size(m.folders) + census.Unlinked(m.processes(), m.devices) - m.size
}

// free adds up the free blocks and inodes of each folder's disk. Only its changes
// mean anything.
func (m *meter) free() (bytes int64) {
	for _, dir := range m.folders {
		var fs unix.Statfs_t
		if unix.Statfs(dir, &fs) == nil {
			bytes += int64(fs.Bfree)*fs.Bsize + int64(fs.Ffree)*diskuse.Least
		}
	}
	return bytes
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
	least := int64(diskuse.Unbounded)
	for _, dir := range m.folders {
		var fs unix.Statfs_t
		if unix.Statfs(dir, &fs) == nil && fs.Blocks > 0 {
			least = min(least, int64(fs.Bavail)*fs.Bsize-min(int64(fs.Blocks)*fs.Bsize/4, 1<<30))
		}
	}
	return least
}
