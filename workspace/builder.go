package workspace

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
)

// Builder collects the files of a pack, such as a job's inputs or a skill,
// without reading them yet. It is not safe for concurrent use.
type Builder struct {
	sources map[string]*source
	total   tally
}

type source struct {
	Entry
	open    func() (io.ReadCloser, error)
	implied bool // a folder that only something below it has named
}

// NewBuilder returns an empty Builder.
func NewBuilder() *Builder {
	return &Builder{sources: map[string]*source{}}
}

// AddBytes adds a file with the given content under the name as.
func (b *Builder) AddBytes(as string, data []byte) error {
	return b.add(Entry{Path: path.Clean(as), Kind: File, Mode: 0o644, Size: int64(len(data))},
		func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
}

// AddFS adds all of fsys below the folder as, which may be ".". It leaves out
// what skip, unless nil, reports, and all below that. Of each mode it keeps
// only the execute bit, since archives and embedded files have no better.
func (b *Builder) AddFS(fsys fs.FS, as string, skip func(path string, d fs.DirEntry) bool) error {
	return fs.WalkDir(fsys, ".", func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return unreadable(name, err)
		}
		if name != "." && skip != nil && skip(name, d) {
			if d.IsDir() {
				return fs.SkipDir
			}
			return nil
		}
		info, err := d.Info()
		if err != nil {
			return unreadable(name, err)
		}
		e := Entry{Path: name}
		switch {
		case info.IsDir():
			e.Kind, e.Mode = Dir, plainMode(Dir, info.Mode())
		case info.Mode().IsRegular():
			e.Kind, e.Mode, e.Size = File, plainMode(File, info.Mode()), info.Size()
		case info.Mode()&fs.ModeSymlink != 0:
			e.Kind = Link
			if e.Target, err = fs.ReadLink(fsys, name); err != nil {
				return unreadable(name, err)
			}
			if e.LeadsOutside() {
				return leadsOutside(name, e.Target)
			}
		default:
			return notAFile(name)
		}
		e.Path = path.Join(as, name)
		return b.add(e, func() (io.ReadCloser, error) { return fsys.Open(name) })
	})
}

func (b *Builder) add(e Entry, open func() (io.ReadCloser, error)) error {
	if e.Path == "." && e.Kind == Dir {
		return nil
	}
	if err := checkPath(e.Path); err != nil {
		return err
	}
	if earlier, ok := b.sources[e.Path]; ok && (!earlier.implied || e.Kind != Dir) {
		return usedTwice(e.Path)
	}
	for dir := path.Dir(e.Path); dir != "."; dir = path.Dir(dir) {
		if parent, ok := b.sources[dir]; ok {
			if parent.Kind != Dir {
				return usedTwice(dir)
			}
			break
		}
		b.sources[dir] = &source{Entry: Entry{Path: dir, Kind: Dir, Mode: 0o755}, implied: true}
	}
	b.sources[e.Path] = &source{Entry: e, open: open}
	return b.total.add(e)
}

// Digest returns the SHA-256, in hex, of all that lies below dir, or of
// everything for ".". It covers paths from dir down, kinds, execute bits,
// contents and links' targets. However often it is called, it reads a file once.
func (b *Builder) Digest(dir string) (string, error) {
	prefix := ""
	if dir = path.Clean(dir); dir != "." {
		if s, ok := b.sources[dir]; !ok || s.Kind != Dir {
			return "", problem.New(problem.NotFound, "%q is not a folder among the files", dir)
		}
		prefix = dir + "/"
	}
	sum := sha256.New()
	buf := make([]byte, blockSize)
	for _, s := range b.below(prefix) {
		if s.Kind == File && s.SHA256 == "" {
			if err := readContent(&s.Entry, b.open, buf, nil); err != nil {
				return "", err
			}
		}
		executable := s.Kind == File && s.Mode&0o111 != 0
		sum.Write(fmt.Appendf(nil, "%s\x00%s\x00%t\x00%s%s\x00", s.Path[len(prefix):], s.Kind, executable, s.SHA256, s.Target))
	}
	return hex.EncodeToString(sum.Sum(nil)), nil
}

// Upload streams the files into store as one pack. It fails if a file is no
// longer what was added, or what Digest read.
func (b *Builder) Upload(ctx context.Context, store events.Store) (Pack, error) {
	entries := make([]Entry, 0, len(b.sources))
	for _, s := range b.below("") {
		entries = append(entries, s.Entry)
	}
	return putPack(ctx, store, entries, b.open)
}

// below returns the sources whose paths start with prefix, sorted by path.
func (b *Builder) below(prefix string) []*source {
	found := slices.DeleteFunc(slices.Collect(maps.Values(b.sources)), func(s *source) bool {
		return !strings.HasPrefix(s.Path, prefix)
	})
	slices.SortFunc(found, func(x, y *source) int { return strings.Compare(x.Path, y.Path) })
	return found
}

func (b *Builder) open(path string) (io.ReadCloser, error) {
	r, err := b.sources[path].open()
	if err != nil {
		return nil, unreadable(path, err)
	}
	return r, nil
}

func unreadable(name string, err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return problem.New(problem.NotFound, "%q does not exist", name).
			WithHint("check the spelling, and the folder that the path is relative to")
	}
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return problem.New(problem.Invalid, "cannot read %q: %v", name, err).
		WithHint("make it readable, or leave it out")
}

func usedTwice(name string) error {
	return problem.New(problem.Invalid, "two files or folders would both be %q in the workspace", name).
		WithHint("rename one, or give the folder that holds them both")
}

func leadsOutside(name, target string) error {
	return problem.New(problem.Invalid, "the link %q leads out of its folder, to %q", name, target).
		WithHint("replace the link with a copy of what it names (cp -RL does that), or remove it")
}

func notAFile(name string) error {
	return problem.New(problem.Invalid, "%q is a pipe, socket or device, not a file", name).
		WithHint("save its content to a file, or leave it out")
}
