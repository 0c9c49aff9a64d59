package script

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox"
)

const (
	workspaceAt = "/workspace"
	skillsAt    = "/skills/"
	runsDir     = "runs"

	// maxText is the most that Linux passes in one argument or variable, less
	// room for a name.
	maxText = 128<<10 - 64
)

// SkillPathIn returns where a run with the given layout sees a skill's folder.
func SkillPathIn(layout sandbox.Layout, s Skill) string {
	return path.Join(layout.Path(packageFolder(s)), s.Dir)
}

// packageFolder shows a skill's whole package, since a plugin's skills share
// code. Its name is safe in a shell and in a list such as PYTHONPATH.
func packageFolder(s Skill) sandbox.Folder {
	name := strings.Map(func(c rune) rune {
		if c == ':' {
			return '.'
		} else if unicode.IsLetter(c) || unicode.IsDigit(c) || c == '-' || c == '_' {
			return c
		}
		return '-'
	}, s.Name)
	return sandbox.Folder{Host: s.Root, At: skillsAt + cmp.Or(strings.Trim(name, "."), "skill")}
}

// mount decides which folders the step sees.
func (r *run) mount(ctx context.Context) (err error) {
	r.folders = []sandbox.Folder{{Host: r.Folder.Path(), At: workspaceAt, Writable: true, Weight: r.Folder.Weight()}}
	r.Folder.Alias(r.inWorkspace("."))

	var distinct []Skill
	for _, s := range r.Skills {
		if slices.Contains(distinct, s) {
			continue
		}
		folder := packageFolder(s)
		for slices.ContainsFunc(r.folders, func(f sandbox.Folder) bool { return f.At == folder.At }) {
			folder.At += "_"
		}
		distinct, r.folders = append(distinct, s), append(r.folders, folder)
	}
	if r.Skills = distinct; r.contract.workingDir != inSkill {
		return nil
	}
	if len(r.Skills) == 0 {
		return problem.New(problem.Invalid, "the working folder is the skill's, but the step names no skill").
			WithHint("list one under skills, or leave working_dir out")
	}
	if r.scratch, err = r.Folder.Scratch(ctx, r.Skills[0].Root); err != nil {
		return err
	}
	r.folders[1].Host, r.folders[1].Writable, r.folders[1].Weight = r.scratch.Path(), true, r.scratch.Weight()
	return nil
}

// inWorkspace returns the step's path for a name in the workspace.
func (r *run) inWorkspace(name string) string { return path.Join(r.layout.Path(r.folders[0]), name) }

// packagePath and skillPath return the step's paths for its i-th skill.
func (r *run) packagePath(i int) string { return r.layout.Path(r.folders[1+i]) }
func (r *run) skillPath(i int) string   { return path.Join(r.packagePath(i), r.Skills[i].Dir) }

func (r *run) workingPath() string {
	switch r.contract.workingDir {
	case inSkill:
		return r.skillPath(0)
	case inOutput:
		return r.inWorkspace(r.outputDir)
	}
	return r.inWorkspace(".")
}

func (r *run) makeOutputDir() error {
	root := r.Folder.Root()
	info, err := root.Lstat(runsDir)
	if r.madeRuns = errors.Is(err, fs.ErrNotExist); !r.madeRuns {
		if err != nil {
			return err
		}
		if !info.IsDir() || info.Mode()&0o200 == 0 {
			return problem.New(problem.Conflict, "%q in the workspace is not a writable folder", runsDir).
				WithHint("Kraal keeps each step's output there, so give yours another name")
		}
	}
	for n := max(r.Run, 1); ; n++ {
		r.outputDir = path.Join(runsDir, strconv.Itoa(n))
		if r.madeRuns {
			break
		} else if _, err := root.Lstat(r.outputDir); err != nil {
			break
		}
	}
	return r.Folder.MkdirAll(r.outputDir)
}

// dropEmptyOutputDir keeps a step that wrote nothing from changing the workspace.
func (r *run) dropEmptyOutputDir() {
	if r.Folder.RemoveEmpty(r.outputDir) && r.madeRuns {
		r.Folder.RemoveEmpty(runsDir)
	}
}

// environment returns the contract's variables.
func (r *run) environment() []string {
	env := []string{
		"WORKSPACE_DIR=" + r.inWorkspace("."),
		"SKILL_OUTPUT_DIR=" + r.inWorkspace(r.outputDir),
		"JOB_ID=" + r.JobID,
		"PYTHONDONTWRITEBYTECODE=1",
		"PYTHONUNBUFFERED=1", // so that output can be followed live
	}
	// Part of a task could pass for the whole, so one that cannot be passed is left out.
	if len(r.Task) <= maxText && !strings.Contains(r.Task, "\x00") {
		env = append(env, "JOB_TASK="+r.Task)
	}
	if len(r.Skills) == 0 {
		return env
	}
	importable := make([]string, len(r.Skills))
	for i := range importable {
		importable[i] = r.skillPath(i)
	}
	return append(env,
		"SKILL_DIR="+r.skillPath(0), "CLAUDE_SKILL_DIR="+r.skillPath(0),
		"PLUGIN_ROOT="+r.packagePath(0), "CLAUDE_PLUGIN_ROOT="+r.packagePath(0),
		"PYTHONPATH="+strings.Join(importable, ":"))
}
