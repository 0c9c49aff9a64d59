package load

import (
	"errors"
	"io"
	"io/fs"
	"iter"
	"path"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/kraal/kraal/internal/userfile"
)

// node is a file, folder or link of what is being loaded. Folders, archives and
// single files all become a tree of nodes, listed once, so that everything
// after that treats them alike.
type node struct {
	name     string
	shown    string // its path in diagnostics
	source   string // of a folder: the Source of a package found there
	parent   *node
	children []*node // sorted by name
	mode     fs.FileMode
	size     int64
	target   string // of a link
	err      error  // why it could not be listed
	unnamed  bool   // a folder that stands for an archive or a single file
	remark   error  // on what was given, as a whole

	open func() (io.ReadCloser, error)
	held atomic.Pointer[[]byte] // its content, once read
}

// isLitter reports whether a file or folder is never part of a package.
func isLitter(name string) bool {
	switch name {
	case ".git", ".venv", "__pycache__", "__MACOSX", ".DS_Store", "Thumbs.db":
		return true
	}
	return strings.HasPrefix(name, "._")
}

func (n *node) newChild(name string, mode fs.FileMode) *node {
	child := &node{name: name, shown: path.Join(n.shown, name), parent: n, mode: mode}
	n.children = append(n.children, child)
	return child
}

func (n *node) isLink() bool { return n.mode&fs.ModeSymlink != 0 }

// at returns the node at a relative path, without following links, or nil.
// The path cannot climb out of n, and n may be nil.
func (n *node) at(name string) *node {
	for part := range strings.SplitSeq(path.Clean(name), "/") {
		if n == nil || part == "." {
			return n
		}
		i, found := slices.BinarySearchFunc(n.children, part, func(c *node, part string) int { return strings.Compare(c.name, part) })
		if !found {
			return nil
		}
		n = n.children[i]
	}
	return n
}

// first returns the first of these paths that exists, or nil.
func (n *node) first(names ...string) *node {
	for _, name := range names {
		if found := n.at(name); found != nil {
			return found
		}
	}
	return nil
}

// list returns what is in n, which may be nil.
func (n *node) list() []*node {
	if n == nil {
		return nil
	}
	return n.children
}

// all yields n and all below it, except what is or lies in a node of skip.
func (n *node) all(skip map[*node]bool) iter.Seq[*node] {
	return func(yield func(*node) bool) { n.visit(skip, yield) }
}

func (n *node) visit(skip map[*node]bool, yield func(*node) bool) bool {
	if skip[n] {
		return true
	}
	return yield(n) && !slices.ContainsFunc(n.children, func(c *node) bool { return !c.visit(skip, yield) })
}

// within reports whether n is dir or lies below it.
func (n *node) within(dir *node) bool {
	for ; n != nil; n = n.parent {
		if n == dir {
			return true
		}
	}
	return false
}

// from returns the path to n from dir, which holds it.
func (n *node) from(dir *node) string {
	if n == dir {
		return "."
	}
	return path.Join(n.parent.from(dir), n.name)
}

// isSkillFile reports whether a file has a name that makes its folder a skill.
func isSkillFile(name string) bool {
	return strings.EqualFold(name, "SKILL.md") || strings.EqualFold(name, "SKILLS.md")
}

// compareSkillFiles ranks the skill files of one folder: SKILL.md comes first.
func compareSkillFiles(a, b string) int {
	if len(a) != len(b) {
		return len(a) - len(b)
	}
	return strings.Compare(a, b)
}

// skillFile returns the file that makes n a skill, or nil.
func (n *node) skillFile() (file *node) {
	for _, c := range n.children {
		if isSkillFile(c.name) && !c.IsDir() && (file == nil || compareSkillFiles(c.name, file.name) < 0) {
			file = c
		}
	}
	return file
}

// follow resolves every link in a relative path, by readLink. It fails for a
// path that leaves the folder that it is relative to, or goes round in circles.
func follow(name string, readLink func(name string) (target string, isLink bool)) (string, bool) {
	done, rest := ".", name
	for links := 0; rest != ""; {
		if path.IsAbs(rest) {
			return "", false
		}
		part, after, _ := strings.Cut(rest, "/")
		next := path.Join(done, part)
		if next == ".." {
			return "", false
		}
		rest = strings.TrimLeft(after, "/")
		if target, isLink := readLink(next); !isLink {
			done = next
		} else if links++; links > maxDepth {
			return "", false
		} else {
			rest = target + "/" + rest
		}
	}
	return done, true
}

// text reads the file n, through links that stay within the folder pkg.
func (n *node) text(pkg *node) ([]byte, error) {
	if n.isLink() {
		name, _ := follow(n.from(pkg), func(name string) (string, bool) {
			if link := pkg.at(name); link != nil && link.isLink() {
				return link.target, true
			}
			return "", false
		})
		target := pkg.at(name)
		if name == "" || target == nil {
			return nil, invalid("it is a link to %q, which is not a file of its package", n.target).
				WithHint("replace the link with a copy of the file")
		}
		n = target
	}
	if userfile.Size(n.size) > maxText {
		return nil, tooLarge("it is larger than the limit of %s", maxText).WithHint("move most of it into files that it refers to")
	}
	data, err := n.hold()
	if err != nil {
		return nil, err
	}
	return userfile.Text(data)
}

// hold reads the file n into memory, once, so that parsing, the digest and the
// upload all see the same bytes.
func (n *node) hold() ([]byte, error) {
	if data := n.held.Load(); data != nil {
		return *data, nil
	}
	if n.err != nil {
		return nil, n.err
	}
	if !n.mode.IsRegular() {
		return nil, invalid("%q is not a plain file", n.name).WithHint("replace it with one")
	}
	r, err := n.open()
	if err != nil {
		return nil, unreadable(n.name, err)
	}
	defer r.Close()
	// Asking for a byte too many shows a file that grew, and has an archive check its sum.
	data := make([]byte, n.size+1)
	switch got, err := io.ReadFull(r, data); {
	case err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF):
		return nil, unreadable(n.name, err)
	case int64(got) != n.size:
		return nil, invalid("%q is not the size that was listed", n.name).WithHint("try again when nothing is writing to it")
	}
	data = data[:n.size]
	n.held.CompareAndSwap(nil, &data)
	return *n.held.Load(), nil
}

func unreadable(name string, err error) error {
	if inner, ok := errors.AsType[*fs.PathError](err); ok {
		err = inner.Err
	}
	return invalid("cannot read %q: %v", name, err).WithHint("make it readable, or leave it out")
}

// mayHold reports whether n holds a file at name, or a link on the way there.
func (n *node) mayHold(name string) bool {
	for dir := path.Dir(name); dir != "." && dir != "/"; dir = path.Dir(dir) {
		if link := n.at(dir); link != nil && link.isLink() {
			return true
		}
	}
	file := n.at(name)
	return file != nil && !file.IsDir()
}
