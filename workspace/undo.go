package workspace

import (
	"errors"
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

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
		if err := s.refill(intact); err != nil {
			return err
		}
	}
	for _, name := range touched {
		if err := s.resetTimes(name); err != nil {
			return err
		}
	}
	return nil
}

// refill puts back the template's paths that undo could not keep.
func (s *site) refill(kept map[string]bool) error {
	if !s.template.whole.intact() {
		return fs.ErrInvalid
	}
	if err := s.copyIn(kept); err != nil {
		return err
	}
	for name := range s.template.tree.items {
		if !kept[name] && kept[above(name)] {
			if err := s.adopt(unix.AT_FDCWD, filepath.Join(s.path, name), name); err != nil {
				return err
			}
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
