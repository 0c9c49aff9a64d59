package slot

import (
	"io/fs"
	"os"
	"path/filepath"
)

// unconfined is the tier that only times a program and clears up after it.
type unconfined struct{}

func (unconfined) start(r *run) (int, error) {
	if err := r.makePrivate(); err != nil {
		return 0, err
	}
	if err := r.listenForProxy("127.0.0.1:0"); err != nil {
		return 0, err
	}
	return r.exec(nil)
}

func (unconfined) watch(_ *run, over <-chan struct{}) string {
	<-over
	return ""
}

func (unconfined) kill(r *run) { killDescendants(r.pid) }

// makePrivate makes HOME and TMPDIR on the host, for the length of the run.
func (r *run) makePrivate() error {
	r.beforeReport = append(r.beforeReport, func() { _ = RemoveAll(r.Private) })
	for _, name := range []string{"", "home", "tmp"} {
		if err := os.Mkdir(filepath.Join(r.Private, name), 0o700); err != nil {
			return err
		}
	}
	return nil
}

// RemoveAll removes a folder in which a script, now gone, may have taken away
// its own permissions.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
