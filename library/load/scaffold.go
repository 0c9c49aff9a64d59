package load

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/kraal/kraal/internal/problem"
)

// ScaffoldScript is the script of a new skill.
const ScaffoldScript = "scripts/run.sh"

const scaffoldSkill = `---
name: %q
description: Counts the lines and words of a text file. Replace this with what your skill does and when to use it.
---

# %s

Run ` + "`" + ScaffoldScript + " FILE`" + `. It prints the counts and saves them as counts.txt.
With no file, it counts these instructions.

Replace this text with the steps that an agent should follow, and name each
file of the skill that it should read or run.
`

const scaffoldScript = `#!/bin/sh
# SKILL_DIR is this skill's folder, read-only. Files written to the workspace
# or to SKILL_OUTPUT_DIR become the job's artifacts.
set -eu

wc -lw < "${1:-$SKILL_DIR/SKILL.md}" > "$SKILL_OUTPUT_DIR/counts.txt"
cat "$SKILL_OUTPUT_DIR/counts.txt"
`

// Scaffold makes the folder dir, which must not exist, and in it a working
// skill named after it. It returns the files that it wrote.
func Scaffold(dir string) ([]string, error) {
	name := filepath.Base(dir)
	if err := checkName(name); err != nil {
		return nil, err
	}
	err := os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o777)
	if err == nil {
		err = os.Mkdir(dir, 0o777)
	}
	if errors.Is(err, fs.ErrExist) {
		return nil, problem.New(problem.Conflict, "%s already exists", dir).WithHint("choose another name")
	}
	skill, script := filepath.Join(dir, "SKILL.md"), filepath.Join(dir, ScaffoldScript)
	if err == nil {
		err = errors.Join(os.Mkdir(filepath.Dir(script), 0o777),
			os.WriteFile(skill, fmt.Appendf(nil, scaffoldSkill, name, name), 0o666),
			os.WriteFile(script, []byte(scaffoldScript), 0o777))
	}
	if err != nil {
		return nil, invalid("cannot make the skill: %v", err).WithHint("choose a folder that you can write to")
	}
	return []string{skill, script}, nil
}
