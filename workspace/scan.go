package workspace

import (
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"golang.org/x/sys/unix"
)

// Scan returns what has changed since Open or the last Checkpoint, deletions
// included, sorted by path. A file written again with the same bytes has not
// changed. Scan reads only the files whose stamps leave room for doubt.
//
// It also tidies the folder into what a checkpoint would bring back, so that a
// job sees the same files whether or not it moves to another worker: it deletes
// pipes and sockets, clears setuid, setgid and sticky bits, gives the owner back
// the right to read, and makes absolute links into the folder relative.
func (f *Folder) Scan() ([]Entry, error) {
	if f.unapplied != nil {
		if !f.owned {
			f.saved, f.owned = maps.Clone(f.saved), true
		}
		f.saved.apply(f.unapplied)
		f.unapplied = nil
	}
	var (
		changes, rewritten []Entry
		toRead             tally
		remaining          = make([]string, 0, len(f.saved))
	)
	err := f.walk(func(e Entry, dir int, st *unix.Stat_t) error {
		touched := false
		if e.Kind == File {
			last, now := f.seen[e.Path], stampOf(st)
			touched = last.stamp != now
			if last.stamp.proves(now, f.looked) {
				e.SHA256, e.MediaType = last.sha256, last.mediaType
			} else {
				if err := toRead.add(e); err != nil {
					return err
				}
				open := func(name string) (io.ReadCloser, error) { return openFile(dir, name) }
				if err := readContent(&e, open, f.site.block, nil); err != nil {
					return err
				}
				f.seen[e.Path] = sighting{stamp: now, sha256: e.SHA256, mediaType: e.MediaType}
			}
		}
		before, existed := f.saved[e.Path]
		if existed {
			remaining = append(remaining, e.Path)
		}
		if !e.same(before.Entry) {
			changes = append(changes, e)
		} else if touched {
			rewritten = append(rewritten, e)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if f.looked, err = f.site.cache.fileClock(); err != nil {
		return nil, err
	}

	if len(remaining) < len(f.saved) {
		gone := maps.Clone(f.saved)
		for _, name := range remaining {
			delete(gone, name)
		}
		for name := range gone {
			changes = append(changes, Entry{Path: name, Kind: Deleted})
		}
	}
	slices.SortFunc(changes, byPath)
	slices.SortFunc(rewritten, byPath)
	f.rewritten, f.pending = rewritten, make(map[string]Entry, len(changes))
	for _, e := range slices.Concat(changes, rewritten) {
		f.pending[e.Path] = e
	}
	return changes, nil
}

// Rewritten returns the files that the last Scan found written or touched since
// the scan before, yet unchanged. Checkpoint accepts them, so that an output
// which came out the same as before can still be named an artifact.
func (f *Folder) Rewritten() []Entry { return f.rewritten }

// openFile opens the file at name, whose folder dir is open.
func openFile(dir int, name string) (io.ReadCloser, error) {
	fd, err := openAt(dir, path.Base(name), 0)
	if err != nil {
		return nil, fmt.Errorf("open %q: %w", name, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}
