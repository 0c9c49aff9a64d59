// Package builtin holds the plugins that ship inside the binary. They are
// ordinary content, installed and switched like any other.
package builtin

import (
	"embed"
	"io/fs"
)

//go:embed all:plugins
var files embed.FS

// Plugins returns one folder per shipped plugin. Embedded files have no execute
// bits, so every script names its interpreter on its first line.
func Plugins() fs.FS {
	plugins, _ := fs.Sub(files, "plugins") // fails only for a malformed name
	return plugins
}
