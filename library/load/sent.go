package load

import (
	"bytes"
	"context"
	"io"
	"io/fs"
	"path"
	"strings"
)

// ReadArchive reads an archive that is being sent, up to the limit for one.
func ReadArchive(name string, r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, int64(maxArchive)+1))
	if len(data) > int(maxArchive) {
		return nil, tooLarge("%.200q is larger than the limit of %s for an archive", name, maxArchive).WithHint("unpack it and use `kraal library add`")
	}
	return data, err
}

// AddSent is AddPath for an archive, or one skill's Markdown, that was sent under a
// name. What is sent under that name again is a new version of the same packages.
func AddSent(ctx context.Context, to Library, name string, data []byte, opts Options) (*Result, error) {
	name = path.Base(name)
	root := &node{name: strings.TrimSuffix(name, path.Ext(name)), shown: name, source: "upload:" + name, mode: fs.ModeDir, unnamed: true}
	if !strings.EqualFold(path.Ext(name), ".md") {
		return add(ctx, to, root, listArchive(root, data), opts)
	}
	listMarkdown(root, int64(len(data)), func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil })
	return add(ctx, to, root, nil, opts)
}
