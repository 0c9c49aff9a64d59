// Package script runs a skill's script, or a shell command, under the script
// contract that docs/scripts.md describes: it chooses the interpreter, sets the
// environment, resolves path arguments, and finds the outputs.
//
// A skill may ask for hosts and secrets, but gets only those in the [Request].
// No secret's value appears in a [Result], in the output that is passed on, or in
// the files that a step leaves.
package script

import (
	"cmp"
	"context"
	"errors"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/workspace"
)

// Skill is a skill on this worker's disk.
type Skill struct {
	Name string
	Root string // its plugin, or itself: in a folder from [workspace.Cache.Package]
	Dir  string // its folder below Root; "." if they are the same
}

// Grant is what an operator has given a skill.
type Grant struct {
	Hosts   []string
	Secrets map[string]string
}

// Request is one step to run.
type Request struct {
	Folder *workspace.Folder
	// Run is the n of the output folder runs/<n>/. If the workspace has that
	// folder already, the next free number is used.
	Run         int
	JobID, Task string

	// Skills are readable by the step. The first is SKILL_DIR, and holds Script.
	Skills []Skill
	Script string
	Args   []string
	// Shell is a command to run instead of a script. No skill's
	// skill.runtime.json or manifest.json applies to it.
	Shell string

	Stdin string
	// WorkingDir and Timeout override the skill's, unless they are zero.
	WorkingDir string
	Timeout    time.Duration
	// DefaultTimeout applies if neither sets one. If zero, the sandbox's does.
	DefaultTimeout time.Duration
	Stdout, Stderr io.Writer // nil discards

	// Hosts and Secrets are granted to the step, and to its skills' MCP servers.
	Hosts   []string
	Secrets map[string]string
	// ServerGrants, by a skill's name, replaces them for that skill's MCP
	// servers. It lets a shell command, which gets no grants, call the servers.
	ServerGrants map[string]Grant
}

// Result is how a step ended.
type Result struct {
	// ExitCode is 127 if the script or its interpreter was missing, and 126 if
	// it was not started for another reason.
	ExitCode int
	Receipt  sandbox.Receipt
	Rewrites []Rewrite
	// Changes are ready for [workspace.Folder.Checkpoint], with Artifact set.
	// There are none if the step left the workspace as it was.
	Changes []workspace.Entry
	// Failure is nil if the step succeeded. It quotes none of the step's output
	// beyond a name, so it may go in the log.
	Failure *problem.Error
}

// The exit codes of a step that never started, as a shell would give them.
const (
	exitCannotRun = 126
	exitNotFound  = 127
)

// run is the state of one step.
type run struct {
	Request
	box      *sandbox.Sandbox
	layout   sandbox.Layout
	contract contract
	secrets  secrets
	result   Result

	folders   []sandbox.Folder  // the workspace, then each skill's package
	scratch   *workspace.Folder // the writable copy of the first skill, if it has one
	outputDir string            // in the workspace
	madeRuns  bool
	absent    string         // a declared path argument that names nothing
	leak      *problem.Error // a file was deleted for the secret in it
}

// Run runs one step to its end. A fault of the step, even one that keeps it from
// starting, is the result's Failure. An error means that Kraal could not run it,
// or that ctx ended.
func Run(ctx context.Context, box *sandbox.Sandbox, req Request) (Result, error) {
	r := &run{Request: req, box: box, secrets: newSecrets(req)}
	var err error
	if r.layout, err = box.Layout(); err != nil {
		return Result{}, err
	}
	if err = r.execute(ctx); r.scratch != nil {
		err = errors.Join(err, r.scratch.Close())
	}
	if err != nil && ctx.Err() == nil && isStepsFault(err) {
		r.result.Failure, err = problem.From(err), nil
	}
	if failure := r.result.Failure; failure != nil {
		r.result.Failure = &problem.Error{Code: failure.Code, Message: r.brief(failure.Message), Hint: r.brief(failure.Hint)}
	}
	return r.result, err
}

// isStepsFault reports whether the same step would meet err on any worker set up
// like this one.
func isStepsFault(err error) bool {
	switch problem.From(err).Code {
	case problem.Invalid, problem.NotFound, problem.Conflict, problem.TooLarge, problem.Failed:
		return true
	default:
		return false
	}
}

// brief makes text fit for the log: one short line of UTF-8 without a secret.
func (r *run) brief(text string) string {
	const limit = 400
	if text = r.secrets.mask(text); len(text) > limit {
		text = text[:limit] + "..."
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " ")
}

func (r *run) execute(ctx context.Context) error {
	r.result.Receipt.Tier = r.layout.Tier
	command, net, err := r.prepare(ctx)
	if err != nil {
		if r.result.ExitCode = exitCannotRun; problem.Is(err, problem.NotFound) {
			r.result.ExitCode = exitNotFound
		}
		r.dropEmptyOutputDir()
		return err
	}

	stdout, stderr := r.capture(r.Stdout), r.capture(r.Stderr)
	command.Stdout, command.Stderr = stdout, stderr
	ended, err := r.box.Run(ctx, command)
	denied := net.close(&ended.Receipt)
	interrupted := err != nil || ended.Exceeded != nil
	if flushErr := errors.Join(stdout.flush(interrupted), stderr.flush(interrupted)); err == nil {
		err = flushErr
	}
	if err != nil {
		r.result.ExitCode = exitCannotRun
		r.dropEmptyOutputDir()
		return err
	}
	r.result.ExitCode, r.result.Receipt = ended.ExitCode, ended.Receipt

	missing, err := r.collect(cmp.Or(r.Stderr, io.Discard))
	r.result.Failure = r.judge(ended, missing, stdout.matched || stderr.matched)
	if f := r.result.Failure; f != nil && ended.Exceeded == nil {
		r.result.Failure = r.explain(f, string(stdout.tail)+"\n"+string(stderr.tail), denied)
	}
	if r.leak != nil && (r.result.Failure == nil || len(missing) > 0) {
		r.result.Failure = r.leak
	}
	if r.result.Failure != nil && err != nil && isStepsFault(err) {
		return nil // the first fault is the one to report
	}
	return err
}

// prepare does all that comes before the start of the program.
func (r *run) prepare(ctx context.Context) (c sandbox.Command, net *network, err error) {
	if r.contract, err = r.readContract(); err != nil {
		return c, nil, err
	}
	if err := r.mount(ctx); err != nil {
		return c, nil, err
	}
	if c.Args, err = r.program(); err != nil {
		return c, nil, err
	}
	if err := r.makeOutputDir(); err != nil {
		return c, nil, err
	}
	c.Args = append(c.Args, r.resolveArgs()...)

	if net, err = r.newNetwork(ctx); err != nil {
		return c, nil, err
	}
	c.Env = slices.Concat(net.scriptSecrets(), net.env, r.environment())
	c.Dir, c.Folders, c.Layout = r.workingPath(), slices.Concat(r.folders, net.folders), r.layout
	c.Timeout, c.Proxy = r.contract.timeout, net.proxy.Serve
	if r.Stdin != "" {
		c.Stdin = strings.NewReader(r.Stdin)
	}
	return c, net, nil
}

// title names the step in messages.
func (r *run) title() string {
	if r.Script == "" {
		return "the command"
	}
	return path.Clean(r.Script)
}
