package workspace

import (
	"context"
	"io"
	"maps"
	"path"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// Tree is the files that a chain of packs adds up to. It never changes, and is
// safe for concurrent use.
type Tree struct {
	store events.Store
	chain []Pack
	items index
}

// Load reads and checks the manifests of chain. Later packs override earlier
// ones. A file that was an artifact stays one when a later pack rewrites it.
func Load(ctx context.Context, store events.Store, chain ...Pack) (*Tree, error) {
	return (&Tree{store: store, items: index{}}).extend(ctx, chain)
}

// extend returns the tree that t becomes after more packs.
func (t *Tree) extend(ctx context.Context, packs []Pack) (*Tree, error) {
	manifests := make([][]item, len(packs))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i, p := range packs {
		group.Go(func() (err error) {
			manifests[i], err = readManifest(ctx, t.store, p, len(t.chain)+i)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	most := 0
	for _, manifest := range manifests {
		most = max(most, len(manifest))
	}
	next := &Tree{store: t.store, chain: slices.Concat(t.chain, packs), items: make(index, len(t.items)+most)}
	maps.Copy(next.items, t.items)
	for _, manifest := range manifests {
		next.items.apply(manifest)
	}
	return next, nil
}

// Entries returns every file, folder and link, sorted by path.
func (t *Tree) Entries() []Entry {
	return t.entries(func(Entry) bool { return true })
}

// Artifacts returns the files that the job hands back, sorted by path.
func (t *Tree) Artifacts() []Entry {
	return t.entries(func(e Entry) bool { return e.Artifact })
}

func (t *Tree) entries(keep func(Entry) bool) []Entry {
	var names []string // which sort faster than entries
	for name, it := range t.items {
		if keep(it.Entry) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	found := make([]Entry, len(names))
	for i, name := range names {
		found[i] = t.items[name].Entry
	}
	return found
}

// Lookup returns the entry at name, without following links.
func (t *Tree) Lookup(name string) (Entry, bool) {
	it, ok := t.items[path.Clean(name)]
	return it.Entry, ok
}

// Open streams the file at name. If its content does not match its digest, the
// last read fails.
func (t *Tree) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	it, err := t.file(name)
	if err != nil {
		return nil, err
	}
	stored, err := t.openRange(ctx, it.Layer, it.at, it.stored())
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{newContent(ctx, it, stored), stored}, nil
}

func (t *Tree) file(name string) (item, error) {
	it, ok := t.items[path.Clean(name)]
	switch {
	case !ok:
		return it, problem.New(problem.NotFound, "there is no file %q", name).WithHint("list the files to see their paths")
	case it.Kind == Dir:
		return it, problem.New(problem.Invalid, "%q is a folder", name).WithHint("name a file in it")
	case it.Kind == Link:
		return it, problem.New(problem.Invalid, "%q is a link to %q", name, it.Target).WithHint("name the file itself")
	}
	return it, nil
}

// index holds a tree's items by path. Every item's parent is in it, as a folder.
type index map[string]item

// apply lays the items of one manifest over x.
func (x index) apply(manifest []item) {
	lostFolder := false
	for _, it := range manifest {
		earlier := x[it.Path]
		lostFolder = lostFolder || earlier.Kind == Dir && it.Kind != Dir
		if it.Kind == Deleted {
			delete(x, it.Path)
			continue
		}
		it.Artifact = it.Artifact || earlier.Artifact && it.Kind == File
		x[it.Path] = it
		for dir := above(it.Path); dir != "." && x[dir].Kind != Dir; dir = above(dir) {
			x[dir] = item{Entry: Entry{Path: dir, Kind: Dir, Mode: 0o755, Layer: it.Layer}}
		}
	}
	if lostFolder {
		maps.DeleteFunc(x, func(name string, _ item) bool { return x.orphaned(name) })
	}
}

func (x index) orphaned(name string) bool {
	for dir := above(name); dir != "."; dir = above(dir) {
		if x[dir].Kind != Dir {
			return true
		}
	}
	return false
}
