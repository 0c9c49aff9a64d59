package workspace

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// Spec says which workspace to open.
type Spec struct {
	Agent    string // a folder is reused only by the agent that had it
	Template Pack   // zero for none
	Packs    []Pack // the inputs, then the checkpoints in order
}

// Folder is one job's workspace on disk. It is not safe for concurrent use, and
// nothing may write in it during one of its methods: end a script's processes first.
type Folder struct {
	site   *site
	alias  string // the folder's path as scripts see it
	asides []string
	opened int64 // the file system's clock when the site was a plain template

	// The workspace as last stored is saved, and then unapplied. Only a further
	// scan merges them, since saved is the template's until it is owned.
	saved     index
	owned     bool
	unapplied []item

	seen      map[string]sighting // each file as of the last look at it
	looked    int64               // the file system's clock after that look
	weight    int64               // of all that it saw
	pending   map[string]Entry    // what the last scan found changed or rewritten
	rewritten []Entry
}

// sighting remembers a file's content, so that a scan need not read it again.
type sighting struct {
	stamp             stamp
	sha256, mediaType string
}

// Open puts a workspace on disk. The caller must close the folder.
func (c *Cache) Open(ctx context.Context, spec Spec) (*Folder, error) {
	c.mu.Lock()
	known := c.packages[spec.Template]
	c.mu.Unlock()
	if s := c.takeIdle(spec.Agent, known); s != nil { // then the package itself is not read
		return s.open(ctx, spec.Packs)
	}
	template, err := c.unpacked(ctx, spec.Template)
	if err != nil {
		return nil, err
	}
	defer c.release(template)
	s, err := c.newSite(spec.Agent, template)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, spec.Packs)
}

// open begins a job's use of s, or else deletes it.
func (s *site) open(ctx context.Context, packs []Pack) (_ *Folder, err error) {
	f := &Folder{site: s, alias: s.path, weight: s.weight, saved: s.template.tree.items, seen: make(map[string]sighting, len(s.stamps))}
	for name, it := range f.saved {
		if it.Kind == File {
			f.seen[name] = sighting{stamp: s.stamps[name], sha256: it.SHA256, mediaType: it.MediaType}
		}
	}
	f.opened, err = s.cache.fileClock()
	if f.looked = f.opened; err == nil && slices.ContainsFunc(packs, func(p Pack) bool { return p != Pack{} }) {
		err = f.restore(ctx, packs)
	}
	if err != nil {
		return nil, errors.Join(err, s.delete())
	}
	return f, nil
}

// restore lays packs over the template.
func (f *Folder) restore(ctx context.Context, packs []Pack) error {
	s := f.site
	tree, err := s.template.tree.extend(ctx, packs)
	if err != nil {
		return err
	}
	missing := maps.Clone(tree.items)
	w := writer{root: s.root, present: map[string]bool{}}
	for _, before := range s.template.tree.Entries() {
		name := before.Path
		if parent := path.Dir(name); parent != "." && !w.present[parent] {
			continue // deleted with its folder
		}
		switch after := tree.items[name]; {
		case before.Kind == Dir && after.Kind == Dir:
			if w.present[name] = true; before.Mode&0o200 == 0 {
				err = s.root.Chmod(name, 0o700)
			} else if before.same(after.Entry) {
				delete(missing, name)
			}
		case before.same(after.Entry):
			delete(missing, name)
		default:
			err = removeAll(unix.AT_FDCWD, path.Join(s.path, name)) // no script has run, so the path holds no link
		}
		if err != nil {
			return err
		}
	}
	if err := w.write(ctx, tree, missing); err != nil {
		return err
	}

	f.saved, f.owned = tree.items, true
	err = f.walk(func(e Entry, _ int, st *unix.Stat_t) error {
		if it := f.saved[e.Path]; e.Kind == File {
			f.seen[e.Path] = sighting{stamp: stampOf(st), sha256: it.SHA256, mediaType: it.MediaType}
		}
		return nil
	})
	if err != nil {
		return err
	}
	f.looked, err = s.cache.fileClock()
	return err
}

// Path returns the folder's absolute path on this host.
func (f *Folder) Path() string { return f.site.path }

// Weight returns how much of a limit on disk space the folder took up when it was
// opened or last scanned.
func (f *Folder) Weight() int64 { return f.weight }

// Alias tells the folder the path at which scripts see it, so that a scan knows
// which absolute links stay inside.
func (f *Folder) Alias(path string) { f.alias = path }

// Root gives access to the folder that cannot leave it. Do not close it. What
// is made through it belongs to the cache's Owner only after the next scan.
func (f *Folder) Root() *os.Root { return f.site.root }

// WriteFile writes a file that scripts may change, and makes the folders above
// it. It replaces a link at name rather than follow it.
func (f *Folder) WriteFile(name string, data []byte) error {
	name = path.Clean(name)
	if err := checkPath(name); err != nil {
		return err
	}
	if err := f.MkdirAll(path.Dir(name)); err != nil {
		return err
	}
	root := f.site.root
	if info, err := root.Lstat(name); err == nil && !info.Mode().IsRegular() {
		if info.IsDir() {
			return inTheWay(name, info)
		}
		if err := root.Remove(name); err != nil {
			return err
		}
	}
	if err := root.WriteFile(name, data, 0o644); err != nil {
		return err
	}
	if owner := f.site.cache.owner; owner != nil {
		return root.Lchown(name, owner.UID, owner.GID)
	}
	return nil
}

// Checkpoint stores changes, which the last Scan or Rewritten returned, as one
// pack. Of each it takes the caller's word only for Artifact. A change that is
// left out shows again in the next scan. No changes make the zero Pack.
func (f *Folder) Checkpoint(ctx context.Context, changes []Entry) (Pack, error) {
	entries := make([]Entry, len(changes))
	for i, change := range changes {
		e, ok := f.pending[change.Path]
		if !ok {
			return Pack{}, fmt.Errorf("checkpoint: the last scan did not report %q", change.Path)
		}
		e.Artifact = change.Artifact
		entries[i] = e
	}
	slices.SortStableFunc(entries, byPath)
	entries = slices.CompactFunc(entries, func(a, b Entry) bool { return a.Path == b.Path })
	if len(entries) == 0 {
		return Pack{}, nil
	}

	pack, err := putPack(ctx, f.site.cache.store, entries, func(name string) (io.ReadCloser, error) {
		return f.site.root.OpenFile(name, os.O_RDONLY|unix.O_NONBLOCK, 0)
	})
	if err != nil {
		return Pack{}, err
	}
	f.unapplied = make([]item, len(entries))
	for i, e := range entries {
		f.unapplied[i].Entry = e
	}
	f.pending = nil
	return pack, nil
}

// Close ends the job's use of the folder. It undoes what the job did and keeps
// the folder for the agent's next job on this template, or else deletes it.
func (f *Folder) Close() error {
	s := f.site
	if s == nil {
		return nil
	}
	f.site = nil
	var err error
	for _, dir := range f.asides {
		err = errors.Join(err, removeAll(unix.AT_FDCWD, dir))
	}
	if s.undo(f.opened) != nil {
		return errors.Join(err, s.delete())
	}
	return errors.Join(err, s.cache.keepIdle(s))
}
