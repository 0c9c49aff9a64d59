package modelloop

import (
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/worker"
)

// maxViewed bounds the skills that the shell can read: the latest that were viewed.
const maxViewed = 16

type searchArgs struct {
	Query string `json:"query"`
}

type viewArgs struct {
	Skill string `json:"skill"`
	File  string `json:"file,omitempty" jsonschema:"a file in the skill's folder, instead of its instructions"`
}

type scriptArgs struct {
	Skill  string   `json:"skill"`
	Script string   `json:"script" jsonschema:"its path in the skill's folder"`
	Args   []string `json:"args,omitempty"`
	Stdin  string   `json:"stdin,omitempty"`
}

type shellArgs struct {
	Command string `json:"command"`
}

func (l *loop) skillTools() []tool {
	return []tool{
		define("skill_search", "Find skills by what they do, also those that are not listed.", l.searchSkills),
		define("skill_view", "Read a skill's instructions, or one of its files.", l.viewSkill),
		define("run_script", "Run a skill's script in the workspace.", l.runScript),
		define("shell", "Run a shell command in the workspace. It has no network, and nothing outlives it but the workspace's files. "+
			"It can read the skills that you have viewed; $SKILL_DIR is the latest.", l.shell),
	}
}

// uses names the skills and tools that a reply needs the leader to admit.
func (l *loop) uses(ctx context.Context, calls []api.ToolCall) (names, tools []string) {
	job := l.job.Record()
	for _, call := range calls {
		var args viewArgs
		switch t := findTool(l.setting.tools, call.Tool); {
		case t == nil:
		case t.Name == finishTool:
			for _, gate := range job.Charter.Gates {
				names = append(names, gate.SkillNames()...)
			}
		case t.loose != "":
			tools = append(tools, t.loose)
		case t.skill != "":
			names = append(names, t.skill)
		case t.Name == "shell":
			names = append(names, l.memo.Viewed...)
		case (t.Name == "skill_view" || t.Name == "run_script") && json.Unmarshal([]byte(call.Args), &args) == nil:
			if version, err := l.admit(ctx, args.Skill); err == nil {
				names = append(names, version.Name)
			}
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names))), slices.Compact(slices.Sorted(slices.Values(tools)))
}

// admit says which version of a skill the leader would admit now, or why none.
func (l *loop) admit(ctx context.Context, name string) (version *library.Version, err error) {
	job := l.job.Record()
	err = l.job.Library(ctx, func(lib *library.State) (err error) {
		if version, err = lib.Admit(job.Agent, name, job.Pins[name]); err == nil && job.Pins[version.Name] != "" {
			version, err = lib.Admit(job.Agent, version.Name, job.Pins[version.Name])
		}
		return err
	})
	return version, err
}

// admitted returns the version of a skill that the leader admitted for this
// turn, whatever has been switched since, or why there is none.
func (l *loop) admitted(ctx context.Context, name string) (version *library.Version, err error) {
	now, refused := l.admit(ctx, name)
	for _, use := range l.job.Record().Talk.Skills {
		if refused == nil && use.Name == now.Name || problem.Is(refused, problem.Disabled) && strings.HasSuffix(":"+use.Name, ":"+name) {
			err = l.job.Library(ctx, func(lib *library.State) error {
				version, _ = lib.Version(use.Name, use.Digest)
				return nil
			})
		}
	}
	switch {
	case err != nil:
		return nil, err
	case version == nil && problem.Is(refused, problem.NotFound): // the library's hint is for a person
		return nil, problem.New(problem.NotFound, "there is no skill %.130q", name).WithHint("skill_search finds skills, and read_file reads the workspace's files")
	case version == nil && refused != nil:
		return nil, refused
	case version == nil:
		return nil, problem.New(problem.Disabled, "the skill %s was off when this turn began", name).WithHint("try again")
	case !version.RunsOn(runtime.GOOS):
		return nil, problem.New(problem.Disabled, "the skill %s runs only on %v", name, version.Platforms)
	}
	return version, nil
}

// orRefusal makes err the call's result, unless it is Kraal's own trouble.
func orRefusal(ctx context.Context, err error) (result, error) {
	if ctx.Err() != nil || problem.Is(err, problem.Unavailable) || problem.Is(err, problem.Damaged) {
		return result{}, err
	}
	return refusal(err), nil
}

func (l *loop) searchSkills(ctx context.Context, args searchArgs) (result, error) {
	hits, err := orchestrator.Call(ctx, l.job.Client(), api.FindSkills, library.SearchSkills{Viewer: l.viewer(), Query: args.Query})
	if err != nil {
		return orRefusal(ctx, err)
	} else if len(hits) == 0 {
		return success("No skill matches."), nil
	}
	var list strings.Builder
	for _, hit := range hits {
		fmt.Fprintf(&list, "- %s: %s\n", hit.Name, library.Clip(hit.Description, 300))
	}
	return success("%s", &list), nil
}

func (l *loop) viewSkill(ctx context.Context, args viewArgs) (result, error) {
	version, err := l.admitted(ctx, args.Skill)
	if err != nil {
		return orRefusal(ctx, err)
	}
	var allowed *library.View
	err = l.job.Library(ctx, func(lib *library.State) (err error) {
		allowed, err = lib.View(library.ViewSkill{Viewer: l.viewer(), Name: version.Name, File: args.File, Pinned: version.Digest})
		return err
	})
	if err != nil {
		return orRefusal(ctx, err)
	}
	view, err := l.content.View(ctx, allowed)
	if err == nil && view.Data != nil {
		err = problem.New(problem.Invalid, "%q is not text", args.File).WithHint("use it from the shell")
	}
	if err == nil {
		view.Folder, err = l.job.SkillPath(ctx, version)
	}
	if err != nil {
		return orRefusal(ctx, err)
	}
	others := slices.DeleteFunc(slices.Clone(l.memo.Viewed), func(name string) bool { return name == version.Name })
	l.memo.Viewed = append([]string{version.Name}, others[:min(len(others), maxViewed-1)]...)
	return success("%s", view.Text()), nil
}

func (l *loop) runScript(ctx context.Context, args scriptArgs) (result, error) {
	step := api.Step{Skill: args.Skill, Script: args.Script, Args: args.Args, Stdin: args.Stdin}
	if err := step.Validate(); err != nil {
		return refusal(err), nil
	}
	version, err := l.admitted(ctx, args.Skill)
	if err == nil {
		err = l.job.Library(ctx, func(lib *library.State) error {
			if lib.IsTool(l.job.Agent(), version, args.Script) {
				return problem.New(problem.Forbidden, "%q belongs to a tool", args.Script).WithHint("call the tool, if you have it")
			}
			return nil
		})
	}
	if err != nil {
		return orRefusal(ctx, err)
	}
	return l.execute(ctx, worker.Command{Step: step, Skills: []*library.Version{version}, Grantee: version.Name})
}

func (l *loop) shell(ctx context.Context, args shellArgs) (result, error) {
	command := worker.Command{Step: api.Step{Run: args.Command}}
	if strings.TrimSpace(args.Command) == "" || strings.ContainsRune(args.Command, 0) || len(args.Command) > api.MaxText {
		return refusal(problem.New(problem.Invalid, "the command is empty, holds a NUL byte or is too long").WithHint("put long code in a file")), nil
	}
	for _, name := range l.memo.Viewed {
		if version, err := l.admitted(ctx, name); err == nil {
			command.Skills = append(command.Skills, version)
		}
	}
	return l.execute(ctx, command)
}
