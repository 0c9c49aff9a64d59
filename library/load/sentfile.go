package load

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"path"
	"strings"
)

// AddSent is AddArchive for a file that may also be one skill's Markdown.
func AddSent(ctx context.Context, to Library, name string, data []byte, opts Options) (*Result, error) {
	name = path.Base(name)
	if !strings.EqualFold(path.Ext(name), ".md") {
		return AddArchive(ctx, to, name, data, opts)
	}
	root := &node{name: strings.TrimSuffix(name, path.Ext(name)), shown: name, source: "upload:" + name, mode: fs.ModeDir, unnamed: true}
	file := root.newChild("SKILL.md", 0)
	file.shown, file.size = name, int64(len(data))
	file.open = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }
	return add(ctx, to, root, nil, opts)
}
