package view

import (
	"maps"
	"os"
	"slices"
	"strings"
)

// Sockets returns the real paths of the shown Unix sockets that are bound now,
// by an absolute path, in the caller's network namespace.
func (v *View) Sockets() []string {
	table, _ := os.ReadFile("/proc/self/net/unix")
	bound := map[string]bool{} // each connection repeats its listener's path
	for line := range strings.Lines(string(table)) {
		if _, path, named := strings.Cut(line, " /"); named {
			bound["/"+strings.TrimSuffix(path, "\n")] = true
		}
	}
	var sockets []string
	for _, path := range slices.Sorted(maps.Keys(bound)) {
		if target, ok := resolve(path, map[string]string{}); ok && v.Shows(target) {
			if info, err := os.Lstat(target); err == nil && info.Mode().Type() == os.ModeSocket {
				sockets = append(sockets, target)
			}
		}
	}
	return sockets
}
