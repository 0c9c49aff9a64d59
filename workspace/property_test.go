package workspace

import (
	"bytes"
	"errors"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
	"pgregory.net/rapid"
)

// A job edits at random and moves between two workers, each of which reuses its
// folders. Wherever it is opened, it must be as it was at its last checkpoint.
func TestWorkspaceSurvivesAnyEdits(t *testing.T) {
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		check(t, flag.Set("rapid.seed", "1"))
	}
	r := newRig(t)
	const files = `printf one >a; mkdir -p b/a c; printf two >b/b; ln -s ../a b/c`
	template, pristine := r.pack(files), onDisk(t, r.dir(files))
	workers := []*Cache{r.cache, r.newCache(nil)}

	rapid.Check(t, func(t *rapid.T) {
		spec, want := Spec{Template: template}, pristine
		for range rapid.IntRange(1, 4).Draw(t, "claims") {
			f, err := workers[rapid.IntRange(0, 1).Draw(t, "worker")].Open(r.Context(), spec)
			check(t, err)
			equal(t, onDisk(t, f.Path()), want)
			for range rapid.IntRange(0, 3).Draw(t, "steps") {
				edit(t, f.Root())
				changes, pack := save(t, f)
				before := r.load(append([]Pack{template}, spec.Packs...)...)
				spec.Packs, want = append(spec.Packs, pack), onDisk(t, f.Path())
				diff := Diff(before, r.load(append([]Pack{template}, spec.Packs...)...))
				equal(t, slices.EqualFunc(diff, changes, func(c Change, e Entry) bool { return c.Path == e.Path }), true)
			}
			edit(t, f.Root()) // lost with the claim
			check(t, f.Close())
		}
		f, err := r.cache.Open(r.Context(), spec)
		check(t, err)
		equal(t, onDisk(t, f.Path()), want)
		check(t, f.Close())
	})
}

// edit tries a few changes. Those that the folder's state does not allow fail,
// as they would for a script.
func edit(t *rapid.T, root *os.Root) {
	paths := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "c", "a.b"}), 1, 3),
		func(names []string) string { return strings.Join(names, "/") })
	contents := rapid.SampledFrom([][]byte{
		nil, []byte("one"), []byte("two"), make([]byte, blockSize), append(make([]byte, 2*blockSize), 1),
		bytes.Repeat([]byte("z"), blockSize+1),
	})
	write := func(name string) error {
		if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() {
			return errors.ErrUnsupported // writing to a pipe would block
		}
		return root.WriteFile(name, contents.Draw(t, "content"), 0o644)
	}
	edits := []func(string) error{
		write, write, write, root.RemoveAll,
		func(name string) error { return root.MkdirAll(name, 0o755) },
		func(name string) error { return root.Rename(name, paths.Draw(t, "to")) },
		func(name string) error { return root.Link(paths.Draw(t, "to"), name) },
		func(name string) error { return root.Symlink(paths.Draw(t, "to"), name) },
		func(name string) error { return unix.Mkfifo(filepath.Join(root.Name(), filepath.Base(name)), 0o600) },
		func(name string) error {
			return root.Chmod(name, rapid.SampledFrom([]fs.FileMode{0, 0o555, 0o700, 0o755 | fs.ModeSetuid}).Draw(t, "mode"))
		},
	}
	for range rapid.IntRange(0, 8).Draw(t, "edits") {
		_ = edits[rapid.IntRange(0, len(edits)-1).Draw(t, "edit")](paths.Draw(t, "path"))
	}
}
