package workspace

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/diskuse"
)

// walk tidies each path of the folder, and calls visit with its entry, which
// lacks a digest, the open folder that holds it, and its status.
func (f *Folder) walk(visit func(e Entry, dir int, st *unix.Stat_t) error) error {
	var (
		st     unix.Stat_t
		count  tally
		weight int64
		step   func(dir int, name, path string) error
	)
	f.weight = 0 // which is to say unknown, should the walk fail
	step = func(dir int, name, path string) error {
		e, err := f.tidy(dir, name, path, &st)
		if err != nil {
			return fmt.Errorf("scan %q: %w", path, err)
		}
		if e.Kind != "" && path != "." {
			if err := checkPath(path); err != nil {
				return err
			}
			if err := count.add(Entry{}); err != nil {
				return err
			}
			weight = diskuse.Add(weight, &st)
			if err := visit(e, dir, &st); err != nil {
				return err
			}
		}
		if e.Kind != Dir {
			return nil
		}
		return inDir(dir, name, func(fd int, names []string) error {
			for _, name := range names {
				if err := step(fd, name, below(path, name)); err != nil {
					return err
				}
			}
			return nil
		})
	}
	err := step(unix.AT_FDCWD, f.site.path, ".")
	if err == nil {
		f.weight = weight
	}
	return err
}

// tidy makes name in dir something that a workspace keeps, and describes it in
// st and the result. What it had to delete has no Kind.
func (f *Folder) tidy(dir int, name, path string, st *unix.Stat_t) (e Entry, err error) {
	if err := statAt(dir, name, st); err != nil {
		return e, err
	}
	e = Entry{Path: path, Kind: kindOf(st)}
	switch e.Kind {
	case File:
		e.Size, e.Mode = st.Size, keptMode(File, fs.FileMode(st.Mode))
	case Dir:
		if e.Mode = keptMode(Dir, fs.FileMode(st.Mode)); path == "." {
			e.Mode = rootMode
		}
	case Link:
		if e.Target, err = f.tidyLink(dir, name, path); err != nil {
			return e, err
		}
	default:
		return e, whileWritable(dir, func() error { return unix.Unlinkat(dir, name, 0) })
	}

	owner := f.site.cache.owner
	wrongOwner := owner != nil && int(st.Uid) != owner.UID
	wrongMode := e.Kind != Link && fs.FileMode(st.Mode&0o7777) != e.Mode
	if wrongOwner {
		if err := f.site.give(dir, name); err != nil {
			return e, err
		}
	}
	if wrongMode {
		if err := unix.Fchmodat(dir, name, uint32(e.Mode), 0); err != nil {
			return e, err
		}
	}
	if wrongOwner || wrongMode {
		return e, statAt(dir, name, st)
	}
	return e, nil
}

// tidyLink returns a link's target, having made it relative if it named a place
// in the folder by an absolute path, which would be wrong in any other folder.
func (f *Folder) tidyLink(dir int, name, path string) (string, error) {
	n, err := unix.Readlinkat(dir, name, f.site.block)
	if err != nil {
		return "", err
	}
	target := string(f.site.block[:n])
	inside, ok := strings.CutPrefix(target+"/", f.alias+"/")
	if !ok {
		return target, nil
	}
	target = strings.TrimRight(strings.Repeat("../", strings.Count(path, "/"))+strings.TrimLeft(inside, "/"), "/")
	if target == "" {
		target = "."
	}
	return target, whileWritable(dir, func() error {
		return errors.Join(unix.Unlinkat(dir, name, 0), unix.Symlinkat(target, dir, name), f.site.give(dir, name))
	})
}

// whileWritable runs change with the open folder dir writable by its owner.
func whileWritable(dir int, change func() error) error {
	var st unix.Stat_t
	if err := unix.Fstat(dir, &st); err != nil {
		return err
	}
	if st.Mode&0o200 != 0 {
		return change()
	}
	mode := uint32(st.Mode) & 0o777 //nolint:unconvert // narrower on macOS
	return errors.Join(unix.Fchmod(dir, mode|0o200), change(), unix.Fchmod(dir, mode))
}
