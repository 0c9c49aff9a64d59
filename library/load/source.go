package load

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

// openPath lists a folder, an archive or a Markdown file.
func openPath(given string) (*node, error) {
	const takes = "give a folder, a .zip or .skill archive, or one .md file"
	source, err := realPath(given)
	if errors.Is(err, fs.ErrNotExist) || given == "" {
		return nil, problem.New(problem.NotFound, "%q does not exist", given).WithHint(takes + "; Kraal downloads nothing")
	} else if err != nil {
		return nil, unreadable(given, err)
	}
	info, err := os.Stat(source)
	if err != nil {
		return nil, unreadable(given, err)
	}
	abs, _ := filepath.Abs(given) // realPath has shown that it works
	root := &node{name: filepath.Base(abs), shown: filepath.Clean(given), source: source, mode: fs.ModeDir}
	if info.IsDir() {
		return root, (&lister{host: true}).list(root, hostDir(source), 0, false)
	}
	ext := strings.ToLower(filepath.Ext(root.name))
	root.unnamed = true
	if isSkillFile(root.name) {
		root.name = filepath.Base(filepath.Dir(abs))
	} else {
		root.name = strings.TrimSuffix(root.name, filepath.Ext(root.name))
	}
	switch {
	case !info.Mode().IsRegular():
	case ext == ".md":
		listMarkdown(root, info.Size(), func() (io.ReadCloser, error) { return os.Open(source) })
		if beside, _ := os.ReadDir(filepath.Dir(abs)); isSkillFile(filepath.Base(abs)) && len(beside) > 1 {
			root.remark = invalid("only this file is taken, not those beside it").WithHint("give its folder if they belong to the skill")
		}
		return root, nil
	case ext != ".zip" && ext != ".skill":
	case userfile.Size(info.Size()) > maxArchive:
		return nil, tooLarge("%s is larger than the limit of %s for an archive", given, maxArchive).
			WithHint("unpack it and add the folder")
	default:
		data, err := os.ReadFile(source)
		if err != nil {
			return nil, unreadable(given, err)
		}
		return root, listArchive(root, data)
	}
	return nil, invalid("%s is not a kind of file that holds skills", given).WithHint(takes)
}

// listMarkdown fills root, which stands for one file, with that file as its skill's.
func listMarkdown(root *node, size int64, open func() (io.ReadCloser, error)) {
	file := root.newChild("SKILL.md", 0)
	file.shown, file.size, file.open = root.shown, size, open
}

func realPath(name string) (string, error) {
	abs, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(abs)
}

// openFS lists a file system.
func openFS(fsys fs.FS, source string) (*node, error) {
	root := &node{name: path.Base(source), shown: source, source: source, mode: fs.ModeDir}
	return root, (&lister{}).list(root, folder{fsys, "."}, 0, false)
}

// folder is a place in a file system.
type folder struct {
	fsys fs.FS
	path string
}

func hostDir(dir string) folder { return folder{hostFS{}, dir} }

// hostFS takes the host's own paths. Unlike os.DirFS, it allows names that are
// not UTF-8.
type hostFS struct{}

func (hostFS) Open(name string) (fs.File, error)          { return os.Open(name) }
func (hostFS) ReadDir(name string) ([]fs.DirEntry, error) { return os.ReadDir(name) }
func (hostFS) ReadLink(name string) (string, error)       { return os.Readlink(name) }
func (hostFS) Lstat(name string) (fs.FileInfo, error)     { return os.Lstat(name) }

// lister turns folders into nodes.
type lister struct {
	host     bool // links to skills and plugins can be followed
	count    int
	followed []string // the folders being listed through links
}

// list fills dir. A part that cannot be listed keeps its error, which refuses
// only the packages that hold it.
func (l *lister) list(dir *node, at folder, depth int, inSkill bool) error {
	if depth > maxDepth {
		dir.err = tooDeep()
		return nil
	}
	entries, err := fs.ReadDir(at.fsys, at.path)
	if err != nil {
		dir.err = unreadable(dir.name, err)
		return nil
	}
	if l.count += len(entries); l.count > maxCollection {
		return tooLarge("there are more than the limit of %d files and folders to look through", maxCollection).
			WithHint("give the folder that holds the skills, not one above it")
	}
	inSkill = inSkill || holdsSkill(entries)
	for _, entry := range entries {
		if isLitter(entry.Name()) {
			continue
		}
		n := dir.newChild(entry.Name(), entry.Type())
		place := folder{at.fsys, path.Join(at.path, n.name)}
		switch {
		case n.IsDir():
			n.source = dir.source + "/" + n.name
			err = l.list(n, place, depth+1, inSkill)
		case n.isLink():
			err = l.link(n, place, depth, inSkill)
		default:
			n.open = func() (io.ReadCloser, error) { return place.fsys.Open(place.path) }
			if info, err := entry.Info(); err != nil {
				n.err = unreadable(n.name, err)
			} else {
				n.mode, n.size = info.Mode(), info.Size()
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// link records a link, or lists it as a folder if it stands for a whole skill
// or plugin: people keep those elsewhere and link them into place.
func (l *lister) link(n *node, at folder, depth int, inSkill bool) error {
	if l.host && !inSkill {
		target, err := filepath.EvalSymlinks(at.path)
		circular := slices.Contains(l.followed, target) || strings.HasPrefix(at.path, target+"/")
		if err == nil && !circular && holdsPackage(target) {
			n.mode, n.source = fs.ModeDir, target
			l.followed = append(l.followed, target)
			defer func() { l.followed = l.followed[:len(l.followed)-1] }()
			return l.list(n, hostDir(target), depth+1, false)
		}
	}
	target, err := fs.ReadLink(at.fsys, at.path)
	if n.target = target; err != nil {
		n.err = unreadable(n.name, err)
	}
	return nil
}

func holdsSkill(entries []fs.DirEntry) bool {
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return isSkillFile(e.Name()) && !e.IsDir() })
}

func holdsPackage(dir string) bool {
	entries, _ := os.ReadDir(dir) // what cannot be listed stays a link
	return holdsSkill(entries) || slices.ContainsFunc(manifestPaths(), func(name string) bool {
		_, err := os.Stat(filepath.Join(dir, name))
		return err == nil
	})
}

func tooDeep() error {
	return tooLarge("folders are nested deeper than the limit of %d", maxDepth).WithHint("flatten them, or leave them out")
}
