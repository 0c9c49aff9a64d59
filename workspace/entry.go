// Package workspace keeps a job's files durable. A workspace is a chain of
// packs in the blob store: a template, the inputs, then one checkpoint per
// step. A [Tree] is what a chain adds up to, and a [Folder] is a tree on a
// worker's disk, which is only ever a cache.
//
// A pack is immutable and holds the whole content of each file that it names.
// It keeps files, folders, links, deletions and permission bits. It keeps no
// times, owners or extended attributes, and hard links come back as copies.
//
// Scripts control what is in a folder and clients write their own packs, so
// neither is trusted: no link is followed, nothing but a regular file is
// opened, and every manifest and every file read from a pack is checked.
package workspace

import (
	"io/fs"
	"path"
	"strings"

	"github.com/kraal/kraal/internal/problem"
)

// What one pack, and one folder, may hold.
const (
	maxEntries = 1_000_000
	maxBytes   = 64 << 30 // counts the holes of sparse files, which must be hashed too
	maxPath    = 4095
	maxName    = 255
	maxDepth   = 256
)

// Kind says what is at a path.
type Kind string

// The kinds of entry. Deleted appears among changes, never in a [Tree].
const (
	File    Kind = "file"
	Dir     Kind = "dir"
	Link    Kind = "link"
	Deleted Kind = "deleted"
)

// Entry describes one path of a workspace.
type Entry struct {
	// Path is relative and slash-separated. Like any Unix name, it may not be UTF-8.
	Path      string      `json:"path"`
	Kind      Kind        `json:"kind"`
	Mode      fs.FileMode `json:"mode,omitempty"` // permission bits of a file or folder
	Size      int64       `json:"size"`
	SHA256    string      `json:"sha256,omitempty"`
	Target    string      `json:"target,omitempty"`   // of a link
	Artifact  bool        `json:"artifact,omitempty"` // a file that the job hands back
	MediaType string      `json:"media_type,omitempty"`
	Layer     int         `json:"layer"` // in a Tree, the index of the pack that last wrote it
}

// LeadsOutside reports whether e is a link that may lead out of its workspace.
// It is true of any ".." after a name, since that name could be a link itself.
func (e Entry) LeadsOutside() bool {
	if e.Kind != Link {
		return false
	}
	climbs := strings.Count(e.Path, "/")
	for part := range strings.SplitSeq(e.Target, "/") {
		switch part {
		case "", ".":
		case "..":
			if climbs--; climbs < 0 {
				return true
			}
		default:
			climbs = 0
		}
	}
	return path.IsAbs(e.Target)
}

// same reports whether e and other would look alike on disk.
func (e Entry) same(other Entry) bool {
	return e.Kind == other.Kind && e.Mode == other.Mode && e.SHA256 == other.SHA256 && e.Target == other.Target
}

func byPath(a, b Entry) int { return strings.Compare(a.Path, b.Path) }

// keptMode is the mode that a workspace keeps for a file or folder: no setuid,
// setgid or sticky bit, and always readable by its owner.
func keptMode(kind Kind, mode fs.FileMode) fs.FileMode {
	if kind == Dir {
		return mode.Perm() | 0o500
	}
	return mode.Perm() | 0o400
}

// plainMode reduces a mode to its execute bit, as git does.
func plainMode(kind Kind, mode fs.FileMode) fs.FileMode {
	if kind == Dir || mode&0o111 != 0 {
		return 0o755
	}
	return 0o644
}

// checkPath refuses a path that is not a plain, relative one of bounded size.
func checkPath(p string) error {
	if len(p) > maxPath || strings.Count(p, "/") >= maxDepth {
		return problem.New(problem.TooLarge, "the path %.60q... is over %d bytes long or %d folders deep", p, maxPath, maxDepth).
			WithHint("use shorter names or fewer levels")
	}
	for name := range strings.SplitSeq(p, "/") {
		if name == "" || name == "." || name == ".." || len(name) > maxName || strings.Contains(name, "\x00") {
			return problem.New(problem.Invalid, "%.300q is not a path inside a workspace", p).
				WithHint("use a relative path such as data/sales.csv, with no \"..\" and no name over %d bytes", maxName)
		}
	}
	return nil
}

// tally counts entries against the limits.
type tally struct {
	entries int
	bytes   int64
}

func (t *tally) add(e Entry) error {
	if t.entries++; t.entries > maxEntries {
		return problem.New(problem.TooLarge, "there are more than %d files and folders", maxEntries).
			WithHint("put them in an archive, or leave some out")
	}
	if e.Size > maxBytes-t.bytes {
		return problem.New(problem.TooLarge, "%q brings the files to more than %d GiB", e.Path, maxBytes>>30).
			WithHint("split the work into several jobs; a sparse file counts at its full length")
	}
	t.bytes += e.Size
	return nil
}
