package load

import (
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

// AddArchive is AddPath for a .zip or .skill archive that was sent under a name.
// One that is sent under that name again is a new version of the same packages.
func AddArchive(ctx context.Context, to Library, name string, data []byte, opts Options) (*Result, error) {
	name = path.Base(name)
	root := &node{name: strings.TrimSuffix(name, path.Ext(name)), shown: name, source: "upload:" + name, mode: fs.ModeDir, unnamed: true}
	return add(ctx, to, root, listArchive(root, data), opts)
}
