// Package view decides which parts of the host every script may read. Both
// tiers are built from the same View, so they agree.
//
// A View holds real paths only. The links that lead to them are kept apart,
// so that following a link never exposes the folder that holds it.
package view

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// maxLinks is how many links Linux follows in one path.
const maxLinks = 40

// View is a set of readable files and folders, with holes.
type View struct {
	// Paths tells whether each path, and all below it, is shown or hidden. The
	// longest match decides, and what matches nothing is hidden.
	Paths map[string]bool
	// Links are the targets of the links that lead to shown paths.
	Links map[string]string
}

// Show adds a path and the links on the way to it, unless it does not exist.
func (v *View) Show(path string) {
	if target, ok := resolve(path, v.Links); ok {
		if _, decided := v.Paths[target]; !decided {
			v.Paths[target] = true
		}
	}
}

// Hide takes a folder out, whatever is shown above it.
func (v *View) Hide(path string) {
	if target, ok := resolve(path, map[string]string{}); ok {
		v.Paths[target] = false
	}
}

// Reaches reports whether a script that follows path arrives somewhere shown.
func (v *View) Reaches(path string) bool {
	links := map[string]string{}
	target, ok := resolve(path, links)
	for link := range links {
		ok = ok && (v.Links[link] != "" || v.Shows(link))
	}
	return ok && v.Shows(target)
}

// Shows reports whether a real path is shown.
func (v *View) Shows(path string) bool {
	for ; path != "/"; path = filepath.Dir(path) {
		if shown, decided := v.Paths[path]; decided {
			return shown
		}
	}
	return false
}

// HidesWithin reports whether a hidden folder lies at or below a real path.
func (v *View) HidesWithin(dir string) bool {
	for path, shown := range v.Paths {
		if !shown && Within(path, dir) {
			return true
		}
	}
	return false
}

// Edges returns the paths that differ from the folder above, parents first.
func (v *View) Edges() []string {
	var edges []string
	for path, shown := range v.Paths {
		if shown != v.Shows(filepath.Dir(path)) {
			edges = append(edges, path)
		}
	}
	slices.Sort(edges)
	return edges
}

// Whole returns files and folders that have no holes, and together are all
// that is shown, except for the listings of the folders above a hole.
func (v *View) Whole() []string {
	var whole []string
	var add func(path string)
	add = func(path string) {
		if !v.HidesWithin(path) {
			whole = append(whole, path)
			return
		}
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			if child := filepath.Join(path, entry.Name()); entry.Type() != os.ModeSymlink && v.Shows(child) {
				add(child)
			}
		}
	}
	for _, edge := range v.Edges() {
		if v.Paths[edge] {
			add(edge)
		}
	}
	return whole
}

// Within reports whether path is dir or lies below it. Both must be clean.
func Within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}

// resolve returns the real path of an absolute one, and adds the links that
// it followed to links.
func resolve(path string, links map[string]string) (string, bool) {
	at, rest := "/", strings.Split(path, "/")
	for followed := 0; len(rest) > 0; {
		next := filepath.Join(at, rest[0])
		rest = rest[1:]
		info, err := os.Lstat(next)
		if err != nil {
			return "", false
		}
		if info.Mode().Type() != os.ModeSymlink {
			at = next
			continue
		}
		target, err := os.Readlink(next)
		if followed++; err != nil || followed > maxLinks {
			return "", false
		}
		links[next] = target
		if filepath.IsAbs(target) {
			at = "/"
		}
		rest = append(strings.Split(target, "/"), rest...)
	}
	return at, true
}
