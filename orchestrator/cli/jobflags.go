package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/inspect"
)

// jobFlags describe a job: a file, and flags that override it.
type jobFlags struct {
	cmd  *cobra.Command
	file string
	over api.Request
	step api.Step
	args string
}

// jobArgs ends the use line of a command that takes jobFlags.
const jobArgs = " [TASK] [-- ARG...]"

func (f *jobFlags) bindSteps(cmd *cobra.Command) {
	f.cmd = cmd
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "file", "f", "", "a job `file` in YAML or JSON; - for stdin")
	flags.StringVar(&f.step.Skill, "skill", "", "an installed skill's `name`, or the ./path of one to try")
	flags.StringVar(&f.step.Script, "script", "", "the `file` in the skill to run, with the arguments after --")
	flags.StringVar(&f.step.Run, "run", "", "a shell `command` to run instead of a script")
	wordFlag(cmd, &f.step.WorkingDir, "working-dir", "where the script runs", "workspace", "skill", "output")
}

func (f *jobFlags) bind(a *app, cmd *cobra.Command) {
	f.bindSteps(cmd)
	a.sandboxFlag(cmd)
	flags, over := cmd.Flags(), &f.over
	flags.StringVar(&over.Title, "title", "", "what lists call the job")
	flags.StringVar(&over.Template, "template", "", "the `plugin` whose workspace template and workflow to use")
	flags.StringArrayVar(&over.Inputs, "input", nil, "a file or folder at this `path` to put in the workspace (repeatable)")
	flags.StringVar(&over.Model, "model", "", "the `profile`, or provider/name, of the model that is to do the task (default the agent's)")
	budgetFlags(cmd, "max", "before the job is parked", &over.Budget)
	flags.StringVar(&over.Key, "key", "", "submitting the same request with this key again returns the same job")
	flags.StringVar(&over.Kind, "kind", "", "the Go handler that is to run the job")
	flags.StringVar(&f.args, "args", "", "the handler's arguments, as `JSON`")
	durationFlag(cmd, &over.Timeout, "timeout", "the longest `time` that an attempt may run, such as 10m")
	flags.IntVar(&over.MaxAttempts, "max-attempts", 0, "how often to try (default 1, or 3 for a model or a handler)")
	flags.IntVar(&over.Priority, "priority", 0, "the agent's jobs start highest first")
	flags.StringVar(&over.ConcurrencyKey, "concurrency-key", "", "the agent's jobs with this key run one at a time")
	flags.IntVar(&over.ConcurrencyLimit, "concurrency-limit", 0, "or this many at a time")
	durationFlag(cmd, &over.Delay, "delay", "start no sooner than this `time` from now")
	flags.TimeVar(&over.At, "at", time.Time{}, []string{time.RFC3339}, "start no sooner than this RFC 3339 time")
	flags.StringArrayVar(&over.After, "after", nil, "start once the `job` has succeeded, with its artifacts (repeatable)")
}

// request builds the job. args are the command's own from TASK on, and skipped
// is how many came before.
func (f *jobFlags) request(a *app, args []string, skipped int) (r api.Request, err error) {
	if dash := f.cmd.ArgsLenAtDash() - skipped; dash >= 0 {
		args, f.step.Args = args[:dash], args[dash:]
	}
	if len(args) > 1 {
		return r, usagef("the task must be one argument, so quote it; a script's arguments go after --")
	}
	if f.file != "" {
		if r, err = readJobFile(f.file); err != nil {
			return r, err
		}
	}
	over := f.over
	r.Agent, r.Task, r.Title = cmp.Or(a.agent, r.Agent), cmp.Or(optional(args, 0), r.Task), cmp.Or(over.Title, r.Title)
	r.Template, r.Key, r.Kind = cmp.Or(over.Template, r.Template), cmp.Or(over.Key, r.Key), cmp.Or(over.Kind, r.Kind)
	r.Timeout, r.MaxAttempts = cmp.Or(over.Timeout, r.Timeout), cmp.Or(over.MaxAttempts, r.MaxAttempts)
	r.ConcurrencyKey, r.ConcurrencyLimit = cmp.Or(over.ConcurrencyKey, r.ConcurrencyKey), cmp.Or(over.ConcurrencyLimit, r.ConcurrencyLimit)
	r.Model, r.Budget = cmp.Or(over.Model, r.Model), over.Budget.Or(r.Budget)
	r.Inputs, r.After = append(r.Inputs, over.Inputs...), append(r.After, over.After...)
	if f.cmd.Flags().Changed("priority") {
		r.Priority = over.Priority
	}
	if f.cmd.Flags().Changed("delay") || !over.At.IsZero() {
		r.Delay, r.At = over.Delay, over.At
	}
	if f.args != "" {
		if r.Args, err = jsonFlag(f.args); err != nil {
			return r, err
		}
	}
	return r, f.applyStep(&r)
}

func (f *jobFlags) applyStep(r *api.Request) error {
	switch step := f.step; {
	case step.Run != "" && step.Script == "" && len(step.Args) == 0:
		if step.Skill != "" {
			step.Skill, step.Skills = "", []string{step.Skill}
		}
		r.Steps = []api.Step{step}
	case step.Run == "" && step.Script != "" && step.Skill != "":
		r.Steps = []api.Step{step}
	case step.Run+step.Script+step.Skill+step.WorkingDir != "" || len(step.Args) > 0:
		return usagef("give --skill with --script and any arguments after --, or else --run")
	}
	return nil
}

func jsonFlag(text string) (json.RawMessage, error) {
	var value json.RawMessage
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		return nil, usagef("--args is not JSON: %v", err)
	}
	return value, nil
}

func readJobFile(path string) (api.Request, error) {
	name, data, err := readInput(path, userfile.MaxSize)
	if err != nil {
		return api.Request{}, err
	}
	return parseJob(name, data, inputsFolder(path))
}

// inputsFolder is where the paths in a file of jobs start. A pipe, such as the
// shell's <(...), lies in no folder that its writer could mean.
func inputsFolder(path string) string {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || path == "/dev/stdin" {
		return "."
	}
	return filepath.Dir(path)
}

// parseJob reads one job, whose inputs are relative to dir.
func parseJob(name string, data []byte, dir string) (r api.Request, err error) {
	err = userfile.YAML(name, data, &r)
	for i, input := range r.Inputs {
		if input != "" && !filepath.IsAbs(input) {
			r.Inputs[i] = filepath.Join(dir, input)
		}
	}
	return r, err
}

// namesDraft reports whether --skill is a path.
func (f *jobFlags) namesDraft() bool { return isPath(f.step.Skill) }

// ready checks a request, connects, and uploads the draft that --skill names, if any.
func (f *jobFlags) ready(ctx context.Context, a *app, r *api.Request) (*orchestrator.Client, error) {
	if err := r.Validate(); err != nil {
		return nil, err
	}
	client, err := a.connectForWork(ctx)
	if err != nil || !f.namesDraft() {
		return client, err
	}
	draft, diagnostics, err := load.Draft(ctx, client.Store(), f.step.Skill, inspect.Scripts)
	if err != nil {
		return nil, err
	}
	for _, d := range diagnostics {
		a.note("%s", d)
	}
	if r.Draft = draft; r.Steps[0].Run != "" {
		r.Steps[0].Skills = []string{draft.Name}
	} else {
		r.Steps[0].Skill = draft.Name
	}
	return client, nil
}

// submit submits the job that the flags and arguments describe.
func (f *jobFlags) submit(ctx context.Context, a *app, args []string) (api.Job, error) {
	request, err := f.request(a, args, 0)
	if err != nil {
		return api.Job{}, err
	} else if f.file+request.Task+request.Template+request.Kind == "" && len(request.Steps) == 0 {
		return api.Job{}, usagef("say what to run, with a TASK, -f, --template, --run, or --skill and --script")
	}
	client, err := f.ready(ctx, a, &request)
	if err != nil {
		return api.Job{}, err
	}
	return client.Submit(ctx, request)
}
