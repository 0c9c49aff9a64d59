package tools

import (
	"crypto/rand"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
)

// Project is the one folder from which the tools take inputs and to which they
// save artifacts. Kraal's data folder is never part of it: its keys are an admin's.
type Project struct {
	client    *orchestrator.Client
	dir, data string // with no link in them
}

// NewProject returns the project in dir, whose files client streams.
func NewProject(client *orchestrator.Client, dir, data string) (*Project, error) {
	dir, err := filepath.Abs(dir)
	if info, statErr := os.Stat(dir); err != nil || statErr != nil || !info.IsDir() {
		return nil, problem.New(problem.Invalid, "the project %s is not a folder", dir).WithHint("name one with --project")
	}
	return &Project{client, resolved(dir), resolved(data)}, nil
}

// resolved follows the links in as much of an absolute path as exists.
func resolved(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		return target
	} else if parent := filepath.Dir(path); parent != path {
		return filepath.Join(resolved(parent), filepath.Base(path))
	}
	return path
}

func contains(dir, path string) bool {
	rel, err := filepath.Rel(dir, path)
	return err == nil && filepath.IsLocal(rel)
}

// locate returns the absolute path that a name means, and where that leads.
func (p *Project) locate(name string) (path, target string, err error) {
	if path = filepath.Clean(name); !filepath.IsAbs(path) {
		path = filepath.Join(p.dir, path)
	}
	switch target = resolved(path); {
	case name == "" || !contains(p.dir, target):
		err = problem.New(problem.Forbidden, "%q is outside the project %s", name, p.dir).WithHint("use a path in the project")
	case contains(p.data, target) || contains(target, p.data):
		err = problem.New(problem.Forbidden, "%q holds, or lies in, Kraal's data folder", name).WithHint("name the files themselves")
	}
	return path, target, err
}

// inputs checks where each input leads. The upload refuses a link further down
// that leaves its folder.
func (p *Project) inputs(names []string) (paths []string, err error) {
	paths = make([]string, len(names))
	for i := 0; i < len(names) && err == nil; i++ {
		paths[i], _, err = p.locate(names[i])
	}
	return paths, err
}

// save writes a file whole or not at all. It keeps out of hidden paths, since
// what lies in .git/hooks or .mcp.json is run outside any sandbox.
func (p *Project) save(name string, content io.Reader, overwrite bool) (saved artifact, err error) {
	_, target, err := p.locate(name)
	if err != nil {
		return saved, err
	}
	if saved.Path, _ = filepath.Rel(p.dir, target); strings.Contains("/"+saved.Path, "/.") {
		return saved, problem.New(problem.Forbidden, "%q is a hidden path", name).WithHint("save it under a name that starts with no dot")
	}
	root, err := os.OpenRoot(p.dir)
	if err != nil {
		return saved, err
	}
	defer root.Close()
	there, err := root.Lstat(saved.Path)
	if !errors.Is(err, fs.ErrNotExist) && (!overwrite || err == nil && there.IsDir()) {
		return saved, problem.New(problem.Conflict, "%q exists", name).WithHint("give another file name in to, or set overwrite")
	}
	if err := root.MkdirAll(filepath.Dir(saved.Path), 0o777); err != nil {
		return saved, err
	}
	partial := filepath.Join(filepath.Dir(saved.Path), ".kraal-"+rand.Text())
	file, err := root.Create(partial)
	if err != nil {
		return saved, err
	}
	if there != nil && there.Mode().IsRegular() {
		err = file.Chmod(there.Mode().Perm()) // a private file stays private
	}
	if err == nil {
		saved.Size, err = io.Copy(file, content)
	}
	if err = errors.Join(err, file.Close()); err == nil {
		err = root.Rename(partial, saved.Path)
	}
	if err != nil {
		_ = root.Remove(partial)
	}
	return saved, err
}
