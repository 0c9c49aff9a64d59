package workspace

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// A cache may be damaged while it is in use, as by someone who frees disk space.
// So what it reuses is compared with its stamps. A comparison is trusted for this
// long for each path in it, so that a busy worker spends next to no time on them.
const trustPerPath = time.Millisecond

func trusted(since time.Time, stamps map[string]stamp) bool {
	return time.Since(since) < time.Duration(len(stamps))*trustPerPath
}

// record notes a package as it lies on disk.
func (u *unpacked) record() error {
	u.stamps = make(map[string]stamp, len(u.tree.items)+1)
	note := func(name string) error {
		var st unix.Stat_t
		err := statAt(unix.AT_FDCWD, filepath.Join(u.dir, name), &st)
		u.stamps[name] = stampOf(&st)
		return err
	}
	err := note(".")
	for name := range u.tree.items {
		err = cmp.Or(err, note(name))
	}
	return err
}

// intact reports whether a package is as it was unpacked.
func (u *unpacked) intact() bool {
	if checked := u.checked.Load(); checked != nil && trusted(*checked, u.stamps) {
		return true
	} else if !matches(u.dir, u.stamps) {
		return false
	}
	u.checked.Store(new(time.Now()))
	return true
}

// intact reports whether an idle site is as its last job's undoing left it.
func (s *site) intact() bool {
	gone := func(spare string) bool { return unix.Access(spare, unix.F_OK) != nil }
	return trusted(s.idleSince, s.stamps) || matches(s.path, s.stamps) && !slices.ContainsFunc(s.spares, gone)
}

func matches(dir string, stamps map[string]stamp) bool {
	fd, err := openAt(unix.AT_FDCWD, dir, unix.O_DIRECTORY)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	for name, want := range stamps {
		if statAt(fd, name, &st) != nil || stampOf(&st) != want {
			return false
		}
	}
	return true
}

// remake makes the cache's own folder again, if that has been deleted.
func (c *Cache) remake() error {
	if _, err := os.Lstat(c.dir.path); err == nil {
		return nil
	}
	return cmp.Or(os.MkdirAll(c.dir.path, 0o711), os.Chmod(filepath.Dir(c.dir.path), 0o711), os.Chmod(c.dir.path, 0o711))
}
