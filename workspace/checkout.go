package workspace

import (
	"context"
	"errors"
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
