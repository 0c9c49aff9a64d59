package sandbox

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
)

// binary is this program, held open since go run and upgrades delete it while
// we live on.
type binary struct {
	*os.File
	path string // where it lay when it was opened
}

func openBinary() (binary, error) {
	path, err := os.Executable()
	if err != nil {
		return binary{}, err
	}
	running := path
	if runtime.GOOS == "linux" {
		running = "/proc/self/exe"
	}
	file, err := os.Open(running)
	return binary{file, path}, err
}

// placeAt lets scripts execute the binary as name. It is large, so it is copied
// only if no link will do: if it is gone, private or on another disk. shown says
// whether scripts see it where it lies.
func (b binary) placeAt(name string, shown bool) error {
	const others, special = 0o007, ^os.ModePerm
	info, err := b.Stat()
	if err != nil {
		return err
	}
	if info.Mode()&(special|others) == 0o005 && sameFile(b.path, info) {
		link := os.Link
		if shown && passable(filepath.Dir(b.path)) {
			link = os.Symlink // which, unlike a hard link, an ordinary user may make to root's file
		}
		if link(b.path, name) == nil {
			return nil
		}
	}
	return b.copyTo(name)
}

func (b binary) copyTo(name string) error {
	// A child forked now would hold the copy open for writing until its exec,
	// and executing the copy meanwhile would fail with ETXTBSY.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	if _, err := b.Seek(0, io.SeekStart); err != nil {
		return err
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, b.File) // within the kernel, and by sharing blocks where the disk can
	return cmp.Or(err, file.Chmod(0o755), file.Close())
}

// passable reports whether anyone may pass through dir and the folders above it.
func passable(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o001 != 0 && (dir == filepath.Dir(dir) || passable(filepath.Dir(dir)))
}

// sameFile reports whether path leads to the file that info describes.
func sameFile(path string, info os.FileInfo) bool {
	found, err := os.Stat(path)
	return err == nil && os.SameFile(found, info)
}
