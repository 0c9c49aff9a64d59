package workspace

import (
	"slices"
	"strings"
)

// Change is one path that differs between two trees.
type Change struct {
	Path   string `json:"path"`
	Before *Entry `json:"before"` // nil if it was added
	After  *Entry `json:"after"`  // nil if it was deleted
}

// Diff returns the paths whose kind, mode, content or target differ between two
// trees, sorted. It reads no content.
func Diff(from, to *Tree) []Change {
	changes := []Change{}
	for name, before := range from.items {
		if after, ok := to.items[name]; !ok {
			changes = append(changes, Change{Path: name, Before: new(before.Entry)})
		} else if !before.same(after.Entry) {
			changes = append(changes, Change{Path: name, Before: new(before.Entry), After: new(after.Entry)})
		}
	}
	for name, after := range to.items {
		if _, ok := from.items[name]; !ok {
			changes = append(changes, Change{Path: name, After: new(after.Entry)})
		}
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Path, b.Path) })
	return changes
}
