package slot

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/sandbox/internal/view"
	"github.com/kraal/kraal/sandbox/internal/wire"
)

const (
	hostname = "kraal"
	// devices are the ones that scripts may use, in both tiers.
	devices = "/dev/null /dev/zero /dev/full /dev/random /dev/urandom"
)

// root is the read-only tree that every run of the namespace tier starts from.
type root struct {
	writable int      // another mount of its tmpfs, that only the slot holds
	inTmp    []string // the names in its /tmp
	points   []string // where the last run's folders were mounted
	made     []string // the folders made for those, parents first
}

// buildRoot replaces the root of the calling thread's mount namespace.
func buildRoot(setup wire.Setup) (*root, error) {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return nil, os.NewSyscallError("make mounts private", err)
	}
	// The new root is put together in the working folder. It is mounted over
	// /sys, the one folder that is sure to exist and to hold nothing to show.
	if err := cmp.Or(mount("tmpfs", "/sys", "tmpfs", 0, "mode=755"), os.Chdir("/sys")); err != nil {
		return nil, err
	}
	writable, err := cloneTree(".", "", true)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(addView(setup.View), cover(setup.Sockets), addOwnFiles(setup.Tools)); err != nil {
		return nil, err
	}
	r := &root{writable: writable.fd}
	entries, _ := os.ReadDir("tmp")
	for _, entry := range entries {
		r.inTmp = append(r.inTmp, entry.Name())
	}
	// This stacks the old root on the new one, from where it can be detached.
	if err := unix.PivotRoot(".", "."); err != nil {
		return nil, os.NewSyscallError("pivot_root", err)
	}
	if err := unix.Unmount(".", unix.MNT_DETACH); err != nil {
		return nil, os.NewSyscallError("umount", err)
	}
	readOnly := unix.MountAttr{Attr_set: unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID}
	return r, os.NewSyscallError("mount_setattr", unix.MountSetattr(unix.AT_FDCWD, "/", unix.AT_RECURSIVE, &readOnly))
}

// addView reproduces v in the working folder.
func addView(v view.View) error {
	for _, path := range v.Edges() {
		var err error
		if v.Paths[path] {
			err = show(path)
		} else {
			err = mount("tmpfs", "."+path, "tmpfs", 0, "mode=755")
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	links := maps.Clone(v.Links)
	maps.DeleteFunc(links, func(link, _ string) bool { return v.Shows(link) })
	return addLinks(links)
}

// cover mounts a device over each socket, since a read-only mount does not keep
// a script from connecting.
func cover(sockets []string) error {
	for _, path := range sockets {
		if err := mount("/dev/null", "."+path, "", unix.MS_BIND, ""); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// show copies a small public file and binds anything else, since each mount
// adds to the cost of every run.
func show(path string) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	if info.Mode() != 0o644 || info.Size() > 128<<10 {
		return bind(path, "."+path)
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return writeFile("."+path, data)
}

// addOwnFiles adds what does not come from the view to the working folder.
func addOwnFiles(tools string) error {
	errs := []error{
		os.MkdirAll("tmp", 0o755), os.MkdirAll("."+wire.PrivateDir, 0o755),
		bind("/proc", "proc"), bind(tools, "."+wire.ToolsDir),
		writeFile("etc/passwd", fmt.Appendf(nil, "kraal:x:%[1]d:%[1]d::%s/home:/bin/sh\n", wire.ScriptID, wire.PrivateDir)),
		writeFile("etc/group", fmt.Appendf(nil, "kraal:x:%d:\n", wire.ScriptID)),
		writeFile("etc/hosts", []byte("127.0.0.1 localhost "+hostname+"\n")),
		writeFile("etc/nsswitch.conf", []byte("passwd: files\ngroup: files\nhosts: files\n")),
		addLinks(map[string]string{
			"/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
			"/dev/shm": wire.PrivateDir + "/shm", "/var/tmp": "/tmp",
		}),
	}
	for device := range strings.FieldsSeq(devices) {
		errs = append(errs, bind(device, "."+device))
	}
	return cmp.Or(errs...)
}

func addLinks(links map[string]string) error {
	for link, target := range links {
		err := cmp.Or(os.MkdirAll("."+filepath.Dir(link), 0o755), os.Symlink(target, "."+link))
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	return nil
}

// makeRoom gives the root a mount point for each of folders, and none that
// would tell of an earlier run.
func (r *root) makeRoom(folders []wire.Folder) error {
	if slices.EqualFunc(r.points, folders, func(at string, f wire.Folder) bool { return at == f.At }) {
		return nil
	}
	for _, dir := range slices.Backward(r.made) {
		_ = unix.Unlinkat(r.writable, dir, unix.AT_REMOVEDIR)
	}
	r.points, r.made = nil, nil
	for _, f := range folders {
		r.points = append(r.points, f.At)
		dir := "."
		for name := range strings.SplitSeq(f.At, "/") {
			dir = filepath.Join(dir, name)
			if err := unix.Mkdirat(r.writable, dir, 0o755); err == nil {
				r.made = append(r.made, dir)
			} else if !errors.Is(err, fs.ErrExist) {
				return pathError("mkdir", f.At, err)
			}
		}
	}
	return nil
}
