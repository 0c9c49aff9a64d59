package workspace

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// TempDir is a folder that one process holds locked. If that process is killed,
// the next TempDir made beside it deletes it.
type TempDir struct {
	path  string
	lock  *os.File // the folder itself
	swept sync.WaitGroup
}

// NewTempDir makes a folder whose name begins with prefix below parent, which
// several processes may share. Anyone may pass through both, whatever the umask.
func NewTempDir(parent, prefix string) (*TempDir, error) {
	if err := os.MkdirAll(parent, 0o711); err != nil {
		return nil, err
	}
	parent, err := realPath(parent)
	if err != nil {
		return nil, err
	}
	// While parent is locked, no folder can be seen between its making and its locking.
	shared, err := lockDir(parent, unix.LOCK_EX)
	if err != nil {
		return nil, err
	}
	defer shared.Close()

	others, err := shared.Readdirnames(0)
	if err != nil {
		return nil, err
	}
	d := new(TempDir)
	if d.path, err = os.MkdirTemp(parent, prefix); err != nil {
		return nil, err
	}
	if err := errors.Join(os.Chmod(parent, 0o711), os.Chmod(d.path, 0o711)); err != nil {
		return nil, err
	}
	if d.lock, err = lockDir(d.path, unix.LOCK_EX); err != nil {
		return nil, err
	}
	d.swept.Go(func() {
		for _, name := range others {
			if isOurs, _ := filepath.Match(prefix+"[0-9]*", name); isOurs {
				sweep(filepath.Join(parent, name))
			}
		}
	})
	return d, nil
}

// Path returns the folder's absolute path, which holds no link.
func (d *TempDir) Path() string { return d.path }

// closePatience keeps a folder of many files from holding up a shutdown.
const closePatience = 3 * time.Second

// Close deletes the folder, whatever the modes of what it holds. If that takes more
// than a few seconds it goes on in the background, and what is left when the process
// ends falls to the next TempDir.
func (d *TempDir) Close() error {
	deleted := make(chan error, 1)
	go func() {
		err := errors.Join(removeAll(unix.AT_FDCWD, d.path), d.lock.Close())
		d.swept.Wait()
		deleted <- err
	}()
	select {
	case err := <-deleted:
		return err
	case <-time.After(closePatience):
		return nil
	}
}

// sweep deletes dir if its process is gone. What it cannot delete is tried again
// at the next start.
func sweep(dir string) {
	if lock, err := lockDir(dir, unix.LOCK_EX|unix.LOCK_NB); err == nil {
		defer lock.Close()
		_ = removeAll(unix.AT_FDCWD, dir)
	}
}

func lockDir(dir string, how int) (*os.File, error) {
	f, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := retry(func() error { return unix.Flock(int(f.Fd()), how) }); err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}
