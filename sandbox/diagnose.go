package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
)

// Diagnosis is what really runs on this machine: what kraal doctor prints.
type Diagnosis struct {
	// Tier is the one in use. It is empty if none starts.
	Tier Tier `json:"tier"`
	// Refused are the better tiers, and why each does not start.
	Refused      []Refusal        `json:"refused"`
	Limits       map[string]Bound `json:"limits"`
	Interpreters []Interpreter    `json:"interpreters"`
}

// Interpreter is the outcome of starting one in the sandbox: a version, or else
// a reason and a fix.
type Interpreter struct {
	Name    string `json:"name"`
	Path    string `json:"path,omitempty"`
	Version string `json:"version,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Fix     string `json:"fix,omitempty"`
}

// Diagnose starts the sandbox, and the usual interpreters in it. A machine
// with no usable tier is a diagnosis, not an error.
func (s *Sandbox) Diagnose(ctx context.Context) (Diagnosis, error) {
	d := Diagnosis{Refused: []Refusal{}, Limits: map[string]Bound{}, Interpreters: []Interpreter{}}
	site, err := s.ready()
	if none, ok := errors.AsType[noTierError](err); ok {
		d.Refused = none.refused
		return d, nil
	} else if err != nil {
		return d, err
	}
	d.Tier, d.Refused, d.Limits = site.tier, append(d.Refused, site.refused...), site.bounds(site.limits)
	for _, args := range [][]string{
		{"python3", "-c", "import platform; print(platform.python_version())"},
		{"node", "-p", "process.versions.node"},
		{"bash", "-c", "echo $BASH_VERSION"},
	} {
		d.Interpreters = append(d.Interpreters, s.try(ctx, args))
	}
	return d, ctx.Err()
}

func (s *Sandbox) try(ctx context.Context, args []string) Interpreter {
	in := Interpreter{Name: args[0]}
	var err error
	if in.Path, err = s.LookPath(in.Name); err != nil {
		in.Reason = "it is not on the worker's PATH"
		in.Fix = "if skills need it, install it or list it under interpreters in kraal.yaml"
		return in
	}
	var stdout, stderr strings.Builder
	result, err := s.Run(ctx, Command{Args: args, Stdout: &stdout, Stderr: &stderr, Timeout: patience})
	switch {
	case err != nil:
		in.Reason = err.Error()
	case result.Exceeded != nil:
		in.Reason, in.Fix = result.Exceeded.Message, result.Exceeded.Hint
	case result.ExitCode != 0:
		first, _, _ := strings.Cut(stderr.String(), "\n")
		in.Reason = fmt.Sprintf("it exits with status %d: %s", result.ExitCode, first)
	default:
		in.Version = strings.TrimSpace(stdout.String())
		return in
	}
	in.Fix = cmp.Or(in.Fix, "let everyone read its files, and list the folder of any library that it lacks under interpreters in kraal.yaml")
	return in
}
