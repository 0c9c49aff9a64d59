package slot

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/wire"
)

// A tree is a copy of some mounts that is not yet in any namespace.
type tree struct {
	fd int
	at string
}

// cloneTree copies the mounts at and below path, to be attached elsewhere.
func cloneTree(path, at string, writable bool) (tree, error) {
	fd, err := unix.OpenTree(unix.AT_FDCWD, path, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE)
	if err != nil {
		return tree{}, pathError("bind", path, err)
	}
	attr := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_NOSUID | unix.MOUNT_ATTR_NODEV, Propagation: unix.MS_PRIVATE}
	if !writable {
		attr.Attr_set |= unix.MOUNT_ATTR_RDONLY
	}
	if err := unix.MountSetattr(fd, "", unix.AT_EMPTY_PATH|unix.AT_RECURSIVE, &attr); err != nil {
		wire.Close(fd)
		return tree{}, pathError("restrict", path, err)
	}
	return tree{fd, at}, nil
}

func (t tree) attach() error {
	return pathError("mount", t.at, unix.MoveMount(t.fd, "", unix.AT_FDCWD, t.at, unix.MOVE_MOUNT_F_EMPTY_PATH))
}

func closeTrees(trees []tree) {
	for _, t := range trees {
		wire.Close(t.fd)
	}
}

// bind mounts a file or folder, with the mounts below it, at a new path.
func bind(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(to, 0o755)
	} else {
		err = writeFile(to, nil)
	}
	return cmp.Or(err, mount(from, to, "", unix.MS_BIND|unix.MS_REC, ""))
}

func mount(source, target, kind string, flags uintptr, options string) error {
	return pathError("mount", target, unix.Mount(source, target, kind, flags|unix.MS_NOSUID|unix.MS_NODEV, options))
}

func writeFile(path string, data []byte) error {
	return cmp.Or(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, data, 0o644))
}

func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}
