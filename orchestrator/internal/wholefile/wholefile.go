// Package wholefile writes a large file that appears only once it is whole and on disk.
//
// Until then it has no name, so a process that is killed leaves nothing. Where the
// system cannot do that, as on macOS and NFS, it lies in plain sight as NAME.partial-….
package wholefile

import (
	"cmp"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
)

// File is readable by its owner alone.
type File struct {
	*os.File
	path, partial string
	named         bool // as partial
}

// Create begins the file that is to be at path. The caller must close it.
func Create(path string) (f *File, err error) {
	f = &File{path: path, partial: path + ".partial-" + rand.Text()[:8]}
	if f.File, err = createUnnamed(filepath.Dir(path)); err != nil {
		f.File, err = os.OpenFile(f.partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		f.named = true
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Commit puts the file in the place of whatever is at its path.
func (f *File) Commit() error {
	if err := f.Sync(); err != nil {
		return err
	}
	if !f.named { // a link cannot replace a file, as a rename can
		if err := link(f.File, f.partial); err != nil {
			return err
		}
		f.named = true
	}
	if err := os.Rename(f.partial, f.path); err != nil {
		return err
	}
	f.named = false
	folder, err := os.Open(filepath.Dir(f.path))
	if err != nil {
		return err
	}
	return cmp.Or(folder.Sync(), folder.Close())
}

// Close discards the file, unless it has been committed.
func (f *File) Close() (err error) {
	if f.named {
		err = os.Remove(f.partial)
	}
	return errors.Join(err, f.File.Close())
}
