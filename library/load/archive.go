package load

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
)

const (
	zipEncrypted = 0x1 // in a header's flags
	maxTarget    = 4096
)

// listArchive fills root from a zip archive. Nothing is unpacked: the limits
// are checked on the declared sizes, which archive/zip holds each entry to.
func listArchive(root *node, data []byte) error {
	archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) {
		return invalid("%s is not a whole zip archive", root.shown).WithHint("download or make it again; a .skill file is a zip too")
	}
	nodes := map[string]*node{".": root}
	room := uint64(maxExpanded)
	for _, file := range archive.File {
		if file.UncompressedSize64 > room {
			return tooLarge("%s expands to more than the limit of %s", root.shown, maxExpanded).WithHint("leave its large files out")
		}
		room -= file.UncompressedSize64
		if err := addEntry(nodes, file); err != nil {
			return fmt.Errorf("%s: %w", root.shown, err)
		}
		if len(nodes) > maxFiles {
			return tooLarge("%s holds more than the limit of %d files and folders", root.shown, maxFiles).WithHint("split it")
		}
	}
	for _, n := range nodes {
		slices.SortFunc(n.children, func(a, b *node) int { return strings.Compare(a.name, b.name) })
	}
	return nil
}

func addEntry(nodes map[string]*node, file *zip.File) error {
	written := strings.ReplaceAll(file.Name, `\`, "/") // as Windows PowerShell writes them
	name := path.Clean(written)
	parts := strings.Split(name, "/")
	isDir := file.Mode().IsDir() || strings.HasSuffix(written, "/")
	switch {
	case path.IsAbs(name) && name != "/" || slices.Contains(strings.Split(written, "/"), "..") || len(parts[0]) == 2 && parts[0][1] == ':':
		return invalid("the entry %.200q leaves the archive", file.Name).WithHint("zip the skill's folder from the folder above it")
	case name == "." || name == "/" || slices.ContainsFunc(parts, isLitter):
		return nil
	case len(parts) > maxDepth:
		return tooDeep()
	case file.Flags&zipEncrypted != 0:
		return invalid("the entry %.200q is encrypted", file.Name).WithHint("unpack it and add the folder")
	}
	n, walked := nodes["."], "."
	for i, part := range parts {
		walked = path.Join(walked, part)
		wantDir := isDir || i < len(parts)-1
		if known := nodes[walked]; known != nil {
			if !wantDir || !known.IsDir() {
				return invalid("it holds %.200q twice", walked).WithHint("make the archive again")
			}
			n = known
			continue
		}
		// A wrapper folder's name often changes with each release, so it is no part of the source.
		n = n.newChild(part, fs.ModeDir)
		n.source, nodes[walked] = n.parent.source, n
	}
	if isDir {
		return nil
	}
	n.mode, n.size, n.open = file.Mode(), int64(file.UncompressedSize64), file.Open
	if n.isLink() {
		return readTarget(n)
	}
	return nil
}

func readTarget(link *node) error {
	r, err := link.open()
	if err != nil {
		return unreadable(link.name, err)
	}
	defer r.Close()
	target, err := io.ReadAll(io.LimitReader(r, maxTarget))
	if err != nil {
		return unreadable(link.name, err)
	}
	if len(target) == 0 || len(target) == maxTarget || bytes.IndexByte(target, 0) >= 0 {
		return invalid("the link %.200q has no usable target", link.name).WithHint("make the archive again")
	}
	link.target, link.size = string(target), 0
	return nil
}
