// Package inspect joins the loader of skills to the script contract, which do not
// import each other, for everything that installs or lints a package.
package inspect

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/sandbox/script"
)

// Scripts is the load.Inspector that reads a skill as the sandbox will.
func Scripts(pkg fs.FS, dir string) (found []load.Diagnostic) {
	needs, warnings := script.Inspect(pkg, dir)
	for _, w := range warnings {
		found = append(found, load.Diagnostic{Path: w.Path, Level: load.Warning, Message: w.Message})
	}
	if asked := slices.Concat(needs.Hosts, needs.Secrets); len(asked) > 0 {
		found = append(found, load.Diagnostic{
			Path: path.Join(dir, "SKILL.md"), Level: load.Note, Message: fmt.Sprintf("the skill asks for %s", strings.Join(asked, ", ")),
			Hint: "it gets only what `kraal skill grant` gives it with --host and --secret",
		})
	}
	return found
}
