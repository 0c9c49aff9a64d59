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

	"github.com/kraal/kraal/internal/problem"
)

// Checkout writes below dir the entries that keep reports, or all if it is nil,
// and the folders that they need.
//
// dir may exist. A file there is replaced only by a complete, checked one, and a
// folder there keeps its mode. If a link or the wrong kind of thing is in the
// way, Checkout fails before it writes anything. It leaves out links that lead
// outside ([Entry.LeadsOutside]): beyond the sandbox they would name the user's
// own files.
func (t *Tree) Checkout(ctx context.Context, dir string, keep func(Entry) bool) error {
	wanted := index{}
	for name, it := range t.items {
		if !it.LeadsOutside() && (keep == nil || keep(it.Entry)) {
			for ; name != "." && wanted[name].Kind == ""; name = path.Dir(name) {
				wanted[name] = t.items[name]
			}
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return cannotWrite(dir, err)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return cannotWrite(dir, err)
	}
	defer root.Close()

	w := writer{root: root, present: map[string]bool{}}
	for _, name := range slices.Sorted(maps.Keys(wanted)) {
		if parent := path.Dir(name); parent != "." && !w.present[parent] {
			continue
		}
		info, err := root.Lstat(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return cannotWrite(dir, err)
		}
		if info.IsDir() != (wanted[name].Kind == Dir) {
			return inTheWay(path.Join(dir, name), info)
		}
		w.present[name] = true
	}
	maps.DeleteFunc(wanted, func(name string, it item) bool { return it.Kind == Dir && w.present[name] })
	if err := w.write(ctx, t, wanted); err != nil {
		return cannotWrite(dir, err)
	}
	return nil
}

func inTheWay(name string, info fs.FileInfo) error {
	what := "a file, where a folder must go"
	if info.IsDir() {
		what = "a folder, where a file must go"
	} else if info.Mode()&fs.ModeSymlink != 0 {
		what = "a link, where a folder must go"
	}
	return problem.New(problem.Conflict, "%q is %s", name, what).WithHint("move it away, or choose another folder")
}

// cannotWrite explains an error of the file system, and passes on any other.
func cannotWrite(dir string, err error) error {
	if _, ok := errors.AsType[*fs.PathError](err); !ok {
		return err
	}
	return problem.New(problem.Unavailable, "cannot write in %q: %v", dir, err).
		WithHint("choose a folder that you may write, on a disk with room")
}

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
	err := t.readFiles(ctx, files, func(it item, r io.Reader) error {
		return w.place(it.Path, func(dir *os.Root, base string) error { return w.create(dir, base, it, r) })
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
	f, err := dir.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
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
