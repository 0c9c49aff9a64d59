package workspace

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/kraal/kraal/internal/problem"
)

// Scratch opens a writable copy of dir, which is a folder that [Cache.Package]
// returned or one below it, for the same agent as f. The caller must close it.
func (f *Folder) Scratch(ctx context.Context, dir string) (_ *Folder, err error) {
	c, agent := f.site.cache, f.site.agent
	template := c.part(dir)
	if template == nil {
		return nil, fmt.Errorf("%s is not in a package of this cache", dir)
	}
	defer c.release(template)
	s := c.takeIdle(agent, template)
	if s == nil {
		if s, err = c.newSite(agent, template); err != nil {
			return nil, err
		}
	}
	return s.open(ctx, nil)
}

// part returns the folder dir of a package as a template of its own, which the
// caller must release, or nil.
func (c *Cache) part(dir string) *unpacked {
	c.mu.Lock()
	defer c.mu.Unlock()
	if part, ok := c.parts[dir]; ok {
		c.hold(part)
		return part
	}
	for _, u := range c.packages {
		prefix, inside := strings.CutPrefix(dir+"/", u.dir+"/")
		if !inside || prefix != "" && u.tree.items[path.Clean(prefix)].Kind != Dir {
			continue
		}
		part := &unpacked{dir: dir, whole: u, tree: &Tree{items: index{}}}
		for name, it := range u.tree.items {
			if it.Path, inside = strings.CutPrefix(name, prefix); inside {
				part.tree.items[it.Path] = it
			}
		}
		c.parts[dir] = part
		c.hold(part)
		return part
	}
	return nil
}

// Aside writes one file in a new folder outside the workspace, which everyone
// may read and which lasts until f is closed. It returns that folder.
func (f *Folder) Aside(name string, data []byte) (dir string, err error) {
	dir = f.site.cache.newPath("aside-")
	f.asides = append(f.asides, dir)
	file := path.Join(dir, path.Base(name))
	return dir, cmp.Or(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755), os.WriteFile(file, data, 0o644), os.Chmod(file, 0o644))
}

// Take moves a file or link that the last scan of from reported into f, under
// the name as, where nothing may be yet. It costs the same at any size.
func (f *Folder) Take(from *Folder, name, as string) error {
	if kind := from.pending[name].Kind; kind != File && kind != Link {
		return fmt.Errorf("take: the last scan did not report a file %q", name)
	}
	if err := checkPath(as); err != nil {
		return err
	}
	if err := f.MkdirAll(path.Dir(as)); err != nil {
		return err
	}
	if _, err := f.site.root.Lstat(as); err == nil {
		return problem.New(problem.Conflict, "%q exists already in the workspace", as)
	}
	if dir := path.Dir(name); from.pending[dir].Kind == Dir { // the script may have made it read-only
		if err := from.site.root.Chmod(dir, 0o700); err != nil {
			return err
		}
	}
	// The scan and MkdirAll found a real folder at each step of both paths.
	return os.Rename(path.Join(from.site.path, name), path.Join(f.site.path, as))
}
