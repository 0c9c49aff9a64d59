package script

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/sandbox/egress"
)

// judge returns why the step failed, or nil.
func (r *run) judge(ended sandbox.Result, missing []string, matched bool) *problem.Error {
	succeeds := r.contract.SuccessExitCodes
	if len(succeeds) == 0 {
		succeeds = []int{0}
	}
	switch code := ended.ExitCode; {
	case ended.Exceeded != nil:
		return ended.Exceeded
	case !slices.Contains(succeeds, code):
		failure := problem.New(problem.Failed, "%s exited with status %d", r.title(), code)
		if code > 128 && code < 128+32 {
			failure.Message += " (" + syscall.Signal(code-128).String() + ")"
		}
		return failure.WithHint("kraal job logs shows its output")
	case matched:
		return problem.New(problem.Failed, "%s printed a line that matches its failure_pattern %q", r.title(), r.contract.failure).
			WithHint("kraal job logs shows its output")
	case missing != nil:
		return problem.New(problem.Failed, "%s did not write the required output %s", r.title(), strings.Join(missing, ", ")).
			WithHint("%s requires it in the workspace or in SKILL_OUTPUT_DIR", manifestName)
	}
	return nil
}

// explain adds to a failure its likely cause, if the end of the step's output or
// a refused connection shows one.
func (r *run) explain(failure *problem.Error, output string, denied []egress.Denial) *problem.Error {
	because := func(format string, args ...any) *problem.Error {
		return problem.New(failure.Code, "%s: %s", failure.Message, fmt.Sprintf(format, args...))
	}
	// The patterns are compiled here, not at start-up, which every tool call pays for.
	last := func(pattern string) string {
		found := regexp.MustCompile(pattern).FindAllStringSubmatch(output, -1)
		if found == nil {
			return ""
		}
		return cmp.Or(found[len(found)-1][1:]...)
	}

	if module := last(`ModuleNotFoundError: No module named '([\w.]{1,80})'`); module != "" {
		return because("the Python module %s is not installed", module).
			WithHint("install it in a virtual environment on the worker, and list that under interpreters in kraal.yaml")
	}
	if module := last(`Cannot find (?:module|package) '([\w@][\w./-]{0,80})'`); module != "" {
		return because("the Node package %s is not installed", module).
			WithHint("install it on the worker with npm install -g, or ship it in the skill's node_modules")
	}
	if program := last(`(?m)([\w.+-]{1,80}): (?:command )?not found$|^(?:\S*/)?env: \W*([\w.+-]{1,80})\W*: No such file`); program != "" {
		return because("the sandbox has no program %s", program).
			WithHint("install it on the worker, or list it under interpreters in kraal.yaml")
	}
	if host := last(`getaddrinfo (?:EAI_AGAIN|ENOTFOUND) ([\w.-]{1,253})`); host != "" && len(r.Hosts) == 0 {
		denied = append(denied, egress.Denial{Host: host, Grant: host, Skill: r.grantee()}) // Node, which never asked the proxy
	}
	if len(denied) > 0 {
		return r.explainDenial(because("it may not reach %s", r.secrets.maskHost(denied[0].Host)), denied[0])
	}
	if r.wroteToSkill(output) {
		return because("the skill's folder is read-only").
			WithHint("write to SKILL_OUTPUT_DIR, or use --working-dir skill to run in a writable copy")
	}
	if r.layout.Tier == sandbox.Landlock && usedSharedFolder(output) {
		return because("/tmp and /dev/shm are shut in the Landlock tier").
			WithHint("use TMPDIR, and threads in place of a process pool; kraal doctor says how to get the namespace tier")
	}
	if host := last(`(?:ECONNREFUSED|ENETUNREACH|connect to) (127\.0\.0\.1|localhost)\b`); host != "" && len(r.Hosts) == 0 {
		// Without a grant, a client takes loopback for the sandbox's own and does not ask the proxy.
		return r.explainDenial(because("its %s is not the worker's", host), egress.Denial{Grant: "127.0.0.1:PORT", Skill: r.grantee()})
	}
	if name := r.ungranted(); name != "" {
		return because("it asks for the secret %s, which is not granted", name).
			WithHint("an operator can run: kraal skill grant %s --secret %s", r.Skills[0].Name, name)
	}
	if r.absent != "" {
		return because("%q is not in the workspace", r.absent).WithHint("add it with --input, which puts it there under its base name")
	}
	if r.contract.ignored != nil {
		return failure.WithHint("%s was ignored: %v", runtimeName, r.contract.ignored)
	}
	return failure
}

func (r *run) explainDenial(failure *problem.Error, d egress.Denial) *problem.Error {
	if d.Skill == "" {
		return failure.WithHint("a command has no network; make it a skill's script, and grant that skill the host")
	}
	return failure.WithHint("an operator can run: kraal skill grant %s --host %s", d.Skill, r.secrets.maskHost(d.Grant))
}

// wroteToSkill reports whether output tells of a refused write below a skill.
func (r *run) wroteToSkill(output string) bool {
	for line := range strings.Lines(output) {
		for i := range r.Skills {
			// A shell begins the line with the script's own path, which proves nothing.
			_, rest, _ := strings.Cut(line, ": ")
			named, relative := strings.Contains(rest, r.packagePath(i)), !strings.Contains(rest, "/")
			readOnly := strings.Contains(strings.ToLower(rest), "read-only file system")
			denied := strings.Contains(strings.ToLower(rest), "permission denied") // Landlock's word for it
			if !r.folders[1+i].Writable && (readOnly && (named || relative) || denied && named && r.layout.Tier != sandbox.Namespace) {
				return true
			}
		}
	}
	return false
}

// usedSharedFolder reports whether output tells of a refusal in /tmp, or of one
// in /dev/shm, where Python keeps its semaphores.
func usedSharedFolder(output string) bool {
	const refused = `(?i)[ '"]/(?:tmp|dev/shm)/[^/\s]+: permission denied|permission denied[:,] (?:\w+ )?'/(?:tmp|dev/shm)/|SemLock\([\s^]+PermissionError`
	return regexp.MustCompile(refused).MatchString(output)
}

// ungranted returns a secret that the script asks for and lacks, or "".
func (r *run) ungranted() string {
	for _, name := range r.contract.Secrets {
		if _, ok := r.Secrets[name]; !ok {
			return name
		}
	}
	return ""
}
