// Package diskuse says what a file counts for against the limit on a run's disk.
// A workspace and the sandbox both add that up, and must agree.
package diskuse

import "golang.org/x/sys/unix"

const (
	// Least stands for an inode, so that empty files are not free.
	Least = 4 << 10
	// Unbounded is the weight of what cannot be measured. No sum goes past it.
	Unbounded = 1 << 56
)

// Add returns sum with the weight of one more file, folder or link. A sparse file
// counts in full and a file with two names twice, as they would in a checkpoint.
func Add(sum int64, stat *unix.Stat_t) int64 {
	return min(sum+min(max(stat.Size, stat.Blocks*512, Least), Unbounded), Unbounded)
}
