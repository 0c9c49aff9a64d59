package load

import (
	"bytes"
	"io"
	"io/fs"
	"time"
)

// A node is its own fs.FileInfo.

func (n *node) Name() string       { return n.name }
func (n *node) Size() int64        { return n.size }
func (n *node) Mode() fs.FileMode  { return n.mode }
func (n *node) ModTime() time.Time { return time.Time{} }
func (n *node) IsDir() bool        { return n.mode.IsDir() }
func (n *node) Sys() any           { return nil }

// nodeFS shows a folder of nodes to a workspace.Builder, without those in skip.
type nodeFS struct {
	root *node
	skip map[*node]bool
}

func (f nodeFS) find(name string) (*node, error) {
	if n := f.root.at(name); n != nil {
		return n, n.err
	}
	return nil, fs.ErrNotExist
}

func (f nodeFS) Stat(name string) (fs.FileInfo, error)  { return f.find(name) }
func (f nodeFS) Lstat(name string) (fs.FileInfo, error) { return f.find(name) }

func (f nodeFS) ReadLink(name string) (string, error) {
	n, err := f.find(name)
	if err != nil {
		return "", err
	}
	return n.target, nil
}

func (f nodeFS) ReadDir(name string) ([]fs.DirEntry, error) {
	n, err := f.find(name)
	var entries []fs.DirEntry
	for _, c := range n.list() {
		if !f.skip[c] {
			entries = append(entries, fs.FileInfoToDirEntry(c))
		}
	}
	return entries, err
}

func (f nodeFS) Open(name string) (fs.File, error) {
	n, err := f.find(name)
	if err != nil {
		return nil, err
	}
	if data := n.held.Load(); data != nil {
		return nodeFile{io.NopCloser(bytes.NewReader(*data)), n}, nil
	}
	r, err := n.open()
	return nodeFile{r, n}, err
}

type nodeFile struct {
	io.ReadCloser
	node *node
}

func (f nodeFile) Stat() (fs.FileInfo, error) { return f.node, nil }
