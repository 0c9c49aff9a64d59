package workspace

import "golang.org/x/sys/unix"

// inodeFlags returns what chattr sets, or 0 on a file system without such flags.
func inodeFlags(fd int, _ *unix.Stat_t) uint32 {
	flags, _ := unix.IoctlGetUint32(fd, unix.FS_IOC_GETFLAGS)
	return flags
}
