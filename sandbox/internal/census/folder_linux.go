package census

import (
	"errors"
	"strconv"

	"golang.org/x/sys/unix"
)

const (
	// maxDepth is as deep as the longest path that Linux accepts can reach.
	maxDepth = unix.PathMax / 2
	// Unbounded is the size of a folder that cannot be measured.
	Unbounded = 1 << 56
	// LeastWeight stands for an inode, so that empty files are not free.
	LeastWeight = 4 << 10
)

// Size returns the bytes in and below dirs. A sparse file counts in full and a
// file with two names twice, as they would in a checkpoint.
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
		return Unbounded
	}
	defer unix.Close(fd)
	if depth > maxDepth {
		return Unbounded
	}
	for size < Unbounded {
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
			size = min(size+weight(&stat), Unbounded)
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

func weight(stat *unix.Stat_t) int64 {
	return min(max(stat.Size, stat.Blocks*512, LeastWeight), Unbounded)
}
