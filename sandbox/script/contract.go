package script

import (
	"cmp"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox/mcporter"
)

const (
	runtimeName  = "skill.runtime.json"
	manifestName = "manifest.json"
)

// Needs is what a skill asks an operator to grant. Both lists are sorted.
type Needs struct {
	Hosts, Secrets []string
}

// Warning is a fault in one of a skill's files, which Kraal therefore ignores in
// whole or in part.
type Warning struct {
	Path    string // in the package
	Message string
}

// Inspect reads what the skill in the folder dir of a package declares about its
// scripts and MCP servers, exactly as a run would.
func Inspect(pkg fs.FS, dir string) (Needs, []Warning) {
	var (
		needs    Needs
		warnings []Warning
	)
	warn := func(name string, err error) {
		message := "ignored: " + err.Error()
		if hint := problem.From(err).Hint; hint != "" {
			message += " (" + hint + ")"
		}
		warnings = append(warnings, Warning{Path: name, Message: message})
	}
	checkScript := func(file, script string) {
		if _, err := fs.Stat(pkg, path.Join(dir, script)); err != nil {
			warn(path.Join(dir, file), noSuchScript(pkg, dir, "the skill", script))
		}
	}

	runtime := readOptional[runtimeFile](pkg, path.Join(dir, runtimeName), warn)
	needs.add(runtime.Defaults.Network, runtime.Defaults.Secrets)
	for _, script := range slices.Sorted(maps.Keys(runtime.Scripts)) {
		checkScript(runtimeName, script)
		needs.add(runtime.Scripts[script].Network, runtime.Scripts[script].Secrets)
	}
	for _, o := range readOptional[manifestFile](pkg, path.Join(dir, manifestName), warn).Outputs {
		if o.Script != "" {
			checkScript(manifestName, o.Script)
		}
	}
	for _, server := range mcporter.Declared(pkg, dir, warn) {
		var hosts []string
		if address, err := url.Parse(server.URL); err == nil && address.Host != "" {
			hosts = []string{strings.ToLower(address.Host)}
		}
		needs.add(hosts, server.Secrets())
	}
	return needs, warnings
}

func (n *Needs) add(hosts, secrets []string) {
	n.Hosts = slices.Compact(slices.Sorted(slices.Values(append(n.Hosts, hosts...))))
	n.Secrets = slices.Compact(slices.Sorted(slices.Values(append(n.Secrets, secrets...))))
}

// contract is what applies to one step: the request's word, then the skill's.
type contract struct {
	settings
	workingDir string
	timeout    time.Duration
	failure    *regexp.Regexp
	outputs    []output
	ignored    error // why one of the skill's files does not apply
}

// readContract reads the skill's files afresh for each step. Nearly all skills
// have neither, and two failed opens cost less than a cache would.
func (r *run) readContract() (c contract, err error) {
	switch {
	case (r.Script == "") == (r.Shell == ""):
		return c, problem.New(problem.Invalid, "a step needs either a script or a command to run")
	case r.Script != "" && len(r.Skills) == 0:
		return c, problem.New(problem.Invalid, "the script %q has no skill", r.Script)
	case r.Script != "":
		pkg, dir := os.DirFS(r.Skills[0].Root), r.Skills[0].Dir
		warn := func(name string, err error) {
			if path.Base(name) == runtimeName { // many a manifest.json is meant for something else
				c.ignored = err
			}
		}
		c.settings = readOptional[runtimeFile](pkg, path.Join(dir, runtimeName), warn).of(r.title())
		c.outputs = slices.DeleteFunc(readOptional[manifestFile](pkg, path.Join(dir, manifestName), warn).Outputs,
			func(o output) bool { return o.Script != "" && path.Clean(o.Script) != r.title() })
	}
	c.workingDir = cmp.Or(r.WorkingDir, c.WorkingDir, inWorkspace)
	c.timeout = cmp.Or(r.Timeout, time.Duration(c.Timeout), r.DefaultTimeout)
	if c.failure, err = c.settings.failure(); err != nil {
		return c, err
	}
	return c, checkWorkingDir(c.workingDir)
}

func checkWorkingDir(name string) error {
	if !slices.Contains([]string{"", inWorkspace, inOutput, inSkill}, name) {
		return problem.New(problem.Invalid, "%q is not a working folder", name).WithHint("use workspace, output or skill")
	}
	return nil
}
