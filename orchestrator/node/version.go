package node

import "runtime/debug"

// release is set by the linker in a release build; see deploy/release.
var release string

// Version returns the version of the running program: a release's, or else the
// one that Go recorded.
func Version() string {
	if release != "" {
		return release
	} else if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "unknown"
}
