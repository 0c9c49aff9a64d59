package sandbox

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"

	"github.com/kraal/kraal/sandbox/internal/slot"
)

// Tool is a program built into this binary. It gets the arguments after its
// name, and returns its exit status.
type Tool func(args []string) int

// toolNames is set by Init. It is global because it is a fact about the binary.
var toolNames atomic.Pointer[[]string]

// Init must come first in main or TestMain. It turns the process into a slot,
// or into the tool that it was started as, or else returns. Each tool is on
// the sandbox's PATH under its name.
func Init(tools map[string]Tool) {
	name := filepath.Base(os.Args[0])
	if name == slot.Name {
		os.Exit(slot.Main())
	}
	if tool, ok := tools[name]; ok {
		os.Exit(tool(os.Args[1:]))
	}
	toolNames.Store(new(slices.Collect(maps.Keys(tools))))
}
