package workspace

import (
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Making a file keeps a core busy in the kernel, so many files are shared out.
const (
	leastPart = 256
	maxParts  = 4
)

// inParts calls write with runs of files that together are all of them, several
// at once. Neighbours stay together, since a folder takes one new name at a time.
func inParts[File any](files []File, write func([]File) error) error {
	parts := min(len(files)/leastPart, runtime.GOMAXPROCS(0), maxParts)
	if parts < 2 {
		return write(files)
	}
	var writing errgroup.Group
	for part := range slices.Chunk(files, len(files)/parts+1) {
		writing.Go(func() error { return write(part) })
	}
	return writing.Wait()
}
