package workspace

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/problem"
)

// Every step needs a new output folder, and making and deleting a folder costs
// several times what moving one does: it takes an inode and a block, and frees
// them. So a site keeps a few empty ones aside, and moves them in and out.

const (
	maxSpares = 4
	spareMode = 0o755
)

// MkdirAll makes a folder, and those above it, that scripts may write in.
func (f *Folder) MkdirAll(name string) error {
	if name = path.Clean(name); name == "." {
		return nil
	}
	if err := checkPath(name); err != nil {
		return err
	}
	return f.site.descend(name, func(dir int, base, path string) error {
		var st unix.Stat_t
		err := statAt(dir, base, &st)
		if errors.Is(err, unix.ENOENT) {
			err = f.site.takeSpare(dir, base)
		} else if err == nil && kindOf(&st) != Dir {
			return problem.New(problem.Conflict, "%q in the workspace is not a folder", path).WithHint("give it another name")
		}
		if err != nil {
			return fmt.Errorf("make the folder %q: %w", path, err)
		}
		return nil
	})
}

// RemoveEmpty deletes name if it is an empty folder, and reports whether it did.
func (f *Folder) RemoveEmpty(name string) bool {
	if checkPath(name) != nil {
		return false
	}
	err := f.site.descend(name, func(dir int, base, path string) error {
		if path != name {
			return nil
		}
		return inDir(dir, base, func(fd int, names []string) error {
			if len(names) > 0 {
				return unix.ENOTEMPTY
			}
			return f.site.retire(dir, base, fd)
		})
	})
	return err == nil
}

// descend calls visit for each step of the path name, with the open folder that
// holds that step. It follows no link.
func (s *site) descend(name string, visit func(dir int, base, path string) error) error {
	dir, parent, reached := unix.AT_FDCWD, s.path, "."
	for base := range strings.SplitSeq(name, "/") {
		var err error
		if dir, err = openAt(dir, parent, unix.O_DIRECTORY); err != nil {
			return err
		}
		defer unix.Close(dir)
		parent, reached = base, below(reached, base)
		if err := visit(dir, base, reached); err != nil {
			return err
		}
	}
	return nil
}

// takeSpare puts an empty folder at name in dir.
func (s *site) takeSpare(dir int, name string) error {
	if len(s.spares) == 0 {
		if err := s.makeSpare(); err != nil {
			return err
		}
	}
	last := len(s.spares) - 1
	if err := unix.Renameat(unix.AT_FDCWD, s.spares[last], dir, name); err != nil {
		return err
	}
	s.spares = s.spares[:last]
	return nil
}

func (s *site) makeSpare() error {
	spare := s.cache.newPath("spare-")
	if err := unix.Mkdir(spare, spareMode); err != nil {
		return err
	}
	err := inDir(unix.AT_FDCWD, spare, func(fd int, _ []string) (err error) {
		if err = errors.Join(unix.Fchmod(fd, spareMode), s.give(unix.AT_FDCWD, spare)); err == nil {
			s.spareTraits, err = traitsOf(fd)
		}
		return err
	})
	if err == nil {
		s.spares = append(s.spares, spare)
	}
	return err
}

// retire takes away the empty folder name in dir, which is open as fd. It keeps
// it as a spare if nothing tells it from a new one.
func (s *site) retire(dir int, name string, fd int) error {
	if len(s.spares) < maxSpares {
		if got, err := traitsOf(fd); err == nil && got == s.spareTraits {
			spare := s.cache.newPath("spare-")
			if err := unix.Renameat(dir, name, unix.AT_FDCWD, spare); err != nil {
				return err
			}
			s.spares = append(s.spares, spare)
			return unix.Utimes(spare, nil)
		}
	}
	return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
}

// discard is removeAll, but keeps the folders that can serve as spares.
func (s *site) discard(dir int, name string) error {
	var st unix.Stat_t
	if statAt(dir, name, &st) != nil || st.Mode != unix.S_IFDIR|spareMode || len(s.spares) == maxSpares {
		return removeAll(dir, name)
	}
	return inDir(dir, name, func(fd int, names []string) error {
		for _, name := range names {
			if err := s.discard(fd, name); err != nil {
				return err
			}
		}
		return s.retire(dir, name, fd)
	})
}
