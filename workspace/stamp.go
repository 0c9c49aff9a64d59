package workspace

import (
	"golang.org/x/sys/unix"
)

// stamp is what stat says of a file's version. No script can set ctime, so any
// change alters the stamp, unless it falls in the same tick of the file system's
// clock as the change before.
type stamp struct {
	inode        uint64
	size         int64
	mtime, ctime int64
}

func stampOf(st *unix.Stat_t) stamp {
	return stamp{inode: st.Ino, size: st.Size, mtime: st.Mtim.Nano(), ctime: st.Ctim.Nano()}
}

// proves reports whether a file with stamp now is certainly as it was at stamp
// s, given that it still was so when the file system's clock read since.
func (s stamp) proves(now stamp, since int64) bool {
	return s == now && s.ctime < since
}

// fileClock reads the clock of the cache's file system, which is coarser than
// the wall clock, by changing a file there.
func (c *Cache) fileClock() (int64, error) {
	fd := int(c.dir.lock.Fd())
	if err := unix.Fchmod(fd, 0o711); err != nil {
		return 0, err
	}
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return st.Ctim.Nano(), err
}
