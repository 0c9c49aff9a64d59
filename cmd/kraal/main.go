// Kraal runs background jobs for AI agents. See `kraal --help`.
package main

import (
	"github.com/kraal/kraal/orchestrator/cli"
	"github.com/kraal/kraal/orchestrator/extension/bundled"
)

func main() { cli.Main(bundled.Extensions()...) }
