// Kraal runs background jobs for AI agents. See `kraal --help`.
package main

import "github.com/kraal/kraal/orchestrator/cli"

func main() { cli.Main() }
