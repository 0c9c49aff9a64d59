package workspace

import (
	"errors"
	"io/fs"
	"os"
	"testing"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

// A worker that shuts down deletes its cache while a job may be clearing its folder.
func TestDeletingAtOnce(t *testing.T) {
	dir := t.TempDir()
	shell(t, dir, "for d in a b c; do mkdir $d; (cd $d; seq 200 | xargs touch); done")
	var deleting errgroup.Group
	for range 4 {
		deleting.Go(func() error { return removeAll(unix.AT_FDCWD, dir) })
	}
	check(t, deleting.Wait())
	_, err := os.Lstat(dir)
	equal(t, errors.Is(err, fs.ErrNotExist), true)
}
