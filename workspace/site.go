package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/otiai10/copy"
	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/diskuse"
)

// rootMode keeps other accounts on the host out of a job's folder.
const rootMode fs.FileMode = 0o700

// site is a copy of a template on disk. It serves one agent's jobs, one after
// another, because undoing a small job costs far less than copying and deleting.
type site struct {
	cache    *Cache
	agent    string
	template *unpacked
	path     string
	root     *os.Root
	block    []byte

	// The template's paths as they were when last copied. dirs includes ".".
	stamps map[string]stamp
	dirs   map[string]traits
	weight int64

	spares      []string // empty folders, outside the site
	spareTraits traits

	idleSince time.Time
}

func (c *Cache) newSite(agent string, template *unpacked) (*site, error) {
	s := &site{
		cache: c, agent: agent, template: template, path: c.newPath("job-"), block: make([]byte, blockSize),
		stamps: make(map[string]stamp, len(template.tree.items)), dirs: map[string]traits{},
	}
	err := s.copyIn(".")
	if err == nil {
		s.root, err = os.OpenRoot(s.path)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("copy the template: %w", err), removeAll(unix.AT_FDCWD, s.path))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hold(template)
	return s, nil
}

// copyIn copies the template's path name, which must be absent while all the
// folders above it are real ones, and records the state of the copy.
func (s *site) copyIn(name string) error {
	to := filepath.Join(s.path, name)
	if err := copy.Copy(filepath.Join(s.template.dir, name), to); err != nil {
		return err
	}
	return s.adopt(unix.AT_FDCWD, to, name)
}

// adopt gives a fresh copy of the template's path its mode and owner, and
// records its state, and likewise for all below it.
func (s *site) adopt(dir int, name, path string) error {
	want := s.template.tree.items[path].Entry
	if path == "." {
		want = Entry{Kind: Dir, Mode: rootMode}
	}
	if want.Kind != Link && want.Mode != plainMode(want.Kind, want.Mode) {
		if err := unix.Fchmodat(dir, name, uint32(want.Mode), 0); err != nil {
			return err
		}
	}
	if err := s.give(dir, name); err != nil {
		return err
	}
	var st unix.Stat_t
	if err := statAt(dir, name, &st); err != nil {
		return err
	}
	if _, again := s.stamps[path]; !again && path != "." {
		s.weight = diskuse.Add(s.weight, &st)
	}
	if s.stamps[path] = stampOf(&st); want.Kind != Dir {
		return nil
	}
	return inDir(dir, name, func(fd int, names []string) (err error) {
		for _, name := range names {
			if err := s.adopt(fd, name, below(path, name)); err != nil {
				return err
			}
		}
		s.dirs[path], err = traitsOf(fd)
		return err
	})
}

// give hands name in dir to the account that scripts run as.
func (s *site) give(dir int, name string) error {
	owner := s.cache.owner
	if owner == nil {
		return nil
	}
	return unix.Fchownat(dir, name, owner.UID, owner.GID, unix.AT_SYMLINK_NOFOLLOW)
}

// undo makes the site a plain copy of its template again, which it last was when
// the file system's clock read since. After an error, it must be deleted.
//
// A file is kept only if its stamp proves that nothing touched it, so nothing of
// a job can stay in its content or its attributes. That makes a file copied in
// the tick of since be copied once more, which is cheaper than waiting a tick.
func (s *site) undo(since int64) error {
	intact := make(map[string]bool, len(s.stamps))
	var touched []string // folders
	var visit func(dir int, name, path string) error
	visit = func(dir int, name, path string) error {
		before, known := s.stamps[path]
		var st unix.Stat_t
		if known {
			if err := statAt(dir, name, &st); err != nil {
				return err
			}
		}
		wantTraits, isDir := s.dirs[path]
		proven := known && before.proves(stampOf(&st), since)
		if !proven && (!isDir || kindOf(&st) != Dir) {
			return s.discard(dir, name)
		}
		if intact[path] = true; !isDir {
			return nil
		}
		return inDir(dir, name, func(fd int, names []string) error {
			if !proven {
				if got, err := traitsOf(fd); err != nil || got != wantTraits {
					return errors.Join(err, fs.ErrInvalid)
				}
				touched = append(touched, path)
			}
			for _, name := range names {
				if err := visit(fd, name, below(path, name)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	if err := visit(unix.AT_FDCWD, s.path, "."); err != nil {
		return err
	}
	if !intact["."] {
		return fs.ErrNotExist
	}

	if len(intact) < len(s.stamps) {
		if !s.template.whole.intact() {
			return fs.ErrInvalid
		}
		for name := range s.template.tree.items {
			if !intact[name] && intact[filepath.Dir(name)] {
				if err := s.copyIn(name); err != nil {
					return err
				}
			}
		}
	}
	for _, name := range touched {
		if err := s.resetTimes(name); err != nil {
			return err
		}
	}
	return nil
}

// resetTimes sets the times of a folder that undo has found real to the present.
func (s *site) resetTimes(name string) error {
	var st unix.Stat_t
	full := filepath.Join(s.path, name)
	if err := errors.Join(unix.Utimes(full, nil), statAt(unix.AT_FDCWD, full, &st)); err != nil {
		return err
	}
	s.stamps[name] = stampOf(&st)
	return nil
}

func (s *site) delete() error {
	s.cache.release(s.template)
	err := s.root.Close()
	for _, dir := range append(s.spares, s.path) {
		err = errors.Join(err, removeAll(unix.AT_FDCWD, dir))
	}
	return err
}
