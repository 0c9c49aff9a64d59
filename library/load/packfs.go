package load

import (
	"bytes"
	"context"
	"io/fs"
	"path"
	"time"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// Files returns the package that holds a version, for reading files by name.
// It lists no folders.
func (r *Reader) Files(ctx context.Context, version *library.Version) (fs.FS, error) {
	pkg, err := r.open(ctx, version.Pack, version.Root)
	return packFS{ctx, pkg}, err
}

type packFS struct {
	ctx context.Context
	stored
}

func (p packFS) Open(name string) (fs.File, error) {
	resolved, inside := p.resolve(name)
	if e, _ := p.tree.Lookup(path.Join(p.root, resolved)); !inside || e.Kind != workspace.File {
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrNotExist}
	}
	data, err := p.read(p.ctx, name)
	if err != nil {
		return nil, err
	}
	return packFile{bytes.NewReader(data), path.Base(name)}, nil
}

// packFile is its own fs.FileInfo.
type packFile struct {
	*bytes.Reader
	name string
}

func (f packFile) Stat() (fs.FileInfo, error) { return f, nil }
func (f packFile) Name() string               { return f.name }
func (packFile) Close() error                 { return nil }
func (packFile) Mode() fs.FileMode            { return 0o444 }
func (packFile) ModTime() time.Time           { return time.Time{} }
func (packFile) IsDir() bool                  { return false }
func (packFile) Sys() any                     { return nil }
