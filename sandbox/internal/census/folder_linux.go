package census

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/diskuse"
)

// maxDepth is as deep as the longest path that Linux accepts can reach.
const maxDepth = unix.PathMax / 2

// Size returns the weight of all that is in and below dirs.
func Size(dirs []string) (size int64) {
	buffer := make([]byte, 4<<10)
	for _, dir := range dirs {
		size += folderSize(unix.AT_FDCWD, dir, 0, buffer)
	}
	return size
}

func folderSize(parent int, name string, depth int, buffer []byte) (size int64) {
	fd, err := openFolder(parent, name)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.ENOTDIR) || errors.Is(err, unix.ELOOP) {
		return 0
	} else if err != nil {
		return diskuse.Unbounded
	}
	defer unix.Close(fd)
	if depth > maxDepth {
		return diskuse.Unbounded
	}
	for size < diskuse.Unbounded {
		n, err := unix.Getdents(fd, buffer)
		if err != nil || n == 0 {
			break
		}
		_, _, names := unix.ParseDirent(buffer[:n], -1, nil)
		for _, name := range names {
			var stat unix.Stat_t
			if unix.Fstatat(fd, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
				continue
			}
			if stat.Mode&unix.S_IFMT == unix.S_IFDIR {
				size += folderSize(fd, name, depth+1, buffer)
			}
			size = diskuse.Add(size, &stat)
		}
	}
	return size
}

// openFolder opens a folder so that its entries can be examined. If the script
// has barred that, its owner gets the permission back.
func openFolder(parent int, name string) (int, error) {
	handle, err := unix.Openat(parent, name, unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(handle)
	fd, err := unix.Openat(handle, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	var stat unix.Stat_t
	if errors.Is(err, unix.EACCES) && unix.Fstat(handle, &stat) == nil {
		_ = unix.Chmod("/proc/self/fd/"+strconv.Itoa(handle), stat.Mode|0o500)
		return unix.Openat(handle, ".", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	}
	return fd, err
}
