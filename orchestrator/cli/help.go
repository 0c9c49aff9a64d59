package cli

import (
	"strings"

	"github.com/spf13/cobra"
)

// example indents the lines of a command's example.
func example(lines string) string { return "  " + strings.ReplaceAll(lines, "\n", "\n  ") }

// groupExample is the first example of each of a group's first three commands.
func groupExample(commands []*cobra.Command) string {
	var lines []string
	for _, cmd := range commands[:min(3, len(commands))] {
		first, _, _ := strings.Cut(cmd.Example, "\n")
		lines = append(lines, first)
	}
	return strings.Join(lines, "\n")
}

// addHelp adds cobra's own commands to a finished tree, with examples.
func addHelp(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for path, lines := range map[string]string{
		"": `kraal run --template deep-research --input docs "How does a job survive a worker crash?"` + "\nkraal job list\nkraal doctor",

		"help":                  "kraal help job submit",
		"completion":            "source <(kraal completion bash)",
		"completion bash":       "source <(kraal completion bash)",
		"completion zsh":        "source <(kraal completion zsh)",
		"completion fish":       "kraal completion fish | source",
		"completion powershell": "kraal completion powershell | Invoke-Expression",
	} {
		if cmd, _, err := root.Find(strings.Fields(path)); err == nil {
			cmd.Example = example(lines)
			if cmd.HasSubCommands() { // or a shell would source the help
				onlyHolds(cmd)
			}
		}
	}
}
