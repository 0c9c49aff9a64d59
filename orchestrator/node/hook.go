package node

import (
	"github.com/kraal/kraal/library/research"
	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/sandbox/mcporter"
)

// Init must come first in the main, or TestMain, of a program that starts a
// node. The sandbox's slots and its built-in tools are copies of the running
// program, and in those Init does not return.
func Init() {
	sandbox.Init(map[string]sandbox.Tool{"kraal-research": research.Main, "mcporter": mcporter.Main})
}
