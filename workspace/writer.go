package workspace

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// writer puts a tree's items on disk.
type writer struct {
	root    *os.Root
	present map[string]bool // paths that exist already
	block   []byte

	// The folder last written in. Root would walk down to it again for each file.
	dir     *os.Root
	dirPath string
}

func (w *writer) write(ctx context.Context, t *Tree, items index) error {
	defer w.leave()
	var dirs, files []item
	for _, name := range slices.Sorted(maps.Keys(items)) {
		var err error
		switch it := items[name]; it.Kind {
		case Dir:
			if dirs = append(dirs, it); !w.present[name] {
				err = w.root.Mkdir(name, 0o700)
			}
		case Link:
			err = w.place(name, func(dir *os.Root, base string) error { return dir.Symlink(it.Target, base) })
		case File:
			files = append(files, it)
		}
		if err != nil {
			return err
		}
	}
	err := inParts(files, func(files []item) error {
		w := writer{root: w.root, present: w.present}
		defer w.leave()
		return t.readFiles(ctx, files, func(it item, r io.Reader) error {
			return w.place(it.Path, func(dir *os.Root, base string) error { return w.create(dir, base, it, r) })
		})
	})
	// Modes come last and deepest first, since a folder may be read-only.
	for _, it := range slices.Backward(dirs) {
		if chmodErr := w.root.Chmod(it.Path, it.Mode); err == nil {
			err = chmodErr
		}
	}
	return err
}

// place has create make the file or link at name, by way of a temporary name if
// it replaces one, and leaves nothing behind if that fails.
func (w *writer) place(name string, create func(dir *os.Root, base string) error) error {
	if parent := path.Dir(name); w.dir == nil || parent != w.dirPath {
		w.leave()
		dir, err := w.root.OpenRoot(parent)
		if err != nil {
			return err
		}
		w.dir, w.dirPath = dir, parent
	}
	base := path.Base(name)
	if w.present[name] {
		base = ".kraal-" + rand.Text()
	}
	err := create(w.dir, base)
	if err == nil && w.present[name] {
		err = w.dir.Rename(base, path.Base(name))
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%q clashes with another name on this file system: %w", name, err)
	} else if err != nil {
		_ = w.dir.Remove(base) // it may never have been made
	}
	return err
}

func (w *writer) leave() {
	if w.dir != nil {
		_ = w.dir.Close()
		w.dir = nil
	}
}

// create writes a new file, with holes for its blocks of zeros.
func (w *writer) create(dir *os.Root, name string, it item, r io.Reader) (err error) {
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL|unix.O_NONBLOCK, 0o600) // or os sets that and clears it again
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, f.Close()) }()

	if w.block == nil {
		w.block = make([]byte, blockSize)
	}
	if len(it.holes) > 0 {
		if err := f.Truncate(it.Size); err != nil {
			return err
		}
	}
	for offset, done := int64(0), false; !done; {
		n, err := r.Read(w.block)
		if done = errors.Is(err, io.EOF); err != nil && !done {
			return err
		}
		if len(it.holes) == 0 || !isHole(w.block[:n]) {
			if _, err := f.WriteAt(w.block[:n], offset); err != nil {
				return err
			}
		}
		offset += int64(n)
	}
	return f.Chmod(it.Mode)
}
