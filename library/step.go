package library

import (
	"io/fs"
	"path"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

// Step is one step of a job file or of a plugin's workflow.yaml. It does one
// of three things: runs a skill's Script, runs the shell command Run, or Asks
// a person.
type Step struct {
	Skill  string   `json:"skill,omitempty" yaml:"skill,omitempty"`
	Script string   `json:"script,omitempty" yaml:"script,omitempty"` // a path in Skill's folder
	Args   []string `json:"args,omitempty" yaml:"args,omitempty"`

	Run    string   `json:"run,omitempty" yaml:"run,omitempty"`
	Skills []string `json:"skills,omitempty" yaml:"skills,omitempty"` // those that Run may read

	Ask string `json:"ask,omitempty" yaml:"ask,omitempty"`

	Stdin      string            `json:"stdin,omitempty" yaml:"stdin,omitempty"`
	WorkingDir string            `json:"working_dir,omitempty" yaml:"working_dir,omitempty"` // workspace, output or skill
	Timeout    userfile.Duration `json:"timeout,omitempty" yaml:"timeout,omitempty"`
}

// SkillNames lists the skills that the step uses, the one that is SKILL_DIR first.
func (s Step) SkillNames() []string {
	if s.Skill != "" {
		return []string{s.Skill}
	}
	return s.Skills
}

// Validate checks the step's shape. Whether its skills exist is for Admit.
func (s Step) Validate() error {
	const shapes = "a step is {skill, script, args}, {run, skills} or {ask}"
	scripted := s.Skill != "" || s.Script != ""
	switch {
	case !scripted && s.Run == "" && s.Ask == "":
		return invalid("the step has nothing to do").WithHint(shapes)
	case s.Ask != "" && (scripted || s.Run != ""):
		return invalid("a step that asks cannot also run something").WithHint("make it two steps")
	case s.Ask != "" && (len(s.Args)+len(s.Skills) > 0 || s.Stdin != "" || s.WorkingDir != "" || s.Timeout != 0):
		return invalid("a step that asks takes no other key").WithHint(shapes)
	case s.Run != "" && scripted:
		return invalid(`a step has "run" or "skill" and "script", not both`).
			WithHint(`name the skills that a command reads under "skills"`)
	case s.Run != "" && len(s.Args) > 0:
		return invalid(`a "run" step takes no "args"`).WithHint("write the arguments in the command")
	case scripted && s.Skill == "":
		return invalid("script %q has no skill", s.Script).WithHint("name the skill that holds it")
	case scripted && s.Script == "":
		return invalid("the step names skill %q but no script", s.Skill).
			WithHint("`kraal skill view %s` lists its files", s.Skill)
	case scripted && len(s.Skills) > 0:
		return invalid(`"skills" belongs to a "run" step`).WithHint(shapes)
	case scripted && !fs.ValidPath(path.Clean(s.Script)):
		return invalid("script %q is outside its skill", s.Script).
			WithHint("give its path from the skill's folder, as in scripts/run.py")
	}
	switch s.WorkingDir {
	case "", "workspace", "output":
	case "skill":
		if len(s.SkillNames()) == 0 {
			return invalid(`the working folder is "skill", but the step names no skill`).WithHint(`add "skills"`)
		}
	default:
		return invalid("unknown working folder %q", s.WorkingDir).WithHint("use workspace, output or skill")
	}
	return nil
}

func invalid(format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, format, args...)
}
