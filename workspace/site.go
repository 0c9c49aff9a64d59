package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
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
	err := os.Mkdir(s.path, rootMode)
	if err == nil {
		err = s.copyIn(nil)
	}
	if err == nil {
		err = s.adopt(unix.AT_FDCWD, s.path, ".")
	}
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

// copyIn copies those of the template's paths that the site lacks. All the
// folders that it has must be real ones.
func (s *site) copyIn(has map[string]bool) error {
	var dirs, others []string
	for name, it := range s.template.tree.items {
		if !has[name] && it.Kind == Dir {
			dirs = append(dirs, name)
		} else if !has[name] {
			others = append(others, name)
		}
	}
	slices.Sort(dirs)
	slices.Sort(others)
	for _, name := range dirs {
		if err := os.Mkdir(filepath.Join(s.path, name), 0o700); err != nil {
			return err
		}
	}
	return inParts(others, func(names []string) error {
		for _, name := range names {
			if err := copy.Copy(filepath.Join(s.template.dir, name), filepath.Join(s.path, name)); err != nil {
				return err
			}
		}
		return nil
	})
}

// adopt gives a fresh copy of the template's path its mode and owner, and
// records its state, and likewise for all below it.
func (s *site) adopt(dir int, name, path string) error {
	want := s.template.tree.items[path].Entry
	if path == "." {
		want = Entry{Kind: Dir, Mode: rootMode}
	}
	if want.Kind == Dir || want.Kind == File && want.Mode != plainMode(want.Kind, want.Mode) {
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

func (s *site) delete() error {
	s.cache.release(s.template)
	err := s.root.Close()
	for _, dir := range append(s.spares, s.path) {
		err = errors.Join(err, removeAll(unix.AT_FDCWD, dir))
	}
	return err
}
