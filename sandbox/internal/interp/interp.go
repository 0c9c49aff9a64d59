// Package interp finds the interpreters that scripts will use, and the least
// of the host that each needs.
//
// It asks Python and Node where they live, which sees through the shims of
// pyenv, asdf and the like. It never shows a home folder, or the project
// folder around a virtual environment.
package interp

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/sandbox/internal/view"
)

// SystemPath ends every sandbox's PATH.
const SystemPath = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin"

// Interpreter is a program, or a folder of them, and what it needs.
type Interpreter struct {
	Program string   // empty for a folder
	Names   []string // what scripts call Program
	Bin     string   // the folder to put on PATH, if any
	Show    []string // what it must be able to read
	Env     []string
}

// Find returns the configured interpreters, then the Python and Node on this
// process's PATH, unless one of the configured has their name.
func Find(configured []string) ([]Interpreter, error) {
	var found []Interpreter
	for _, entry := range configured {
		in, err := inspect(entry)
		if err != nil {
			return nil, problem.New(problem.Invalid, "the interpreter %s cannot be used: %v", entry, err).
				WithHint("correct it under interpreters in kraal.yaml")
		}
		found = append(found, in)
	}
	names := []string{"python3", "node"}
	usual := make([]Interpreter, len(names))
	var searches sync.WaitGroup
	for i, name := range names {
		if !slices.ContainsFunc(found, func(in Interpreter) bool { return slices.Contains(in.Names, name) }) {
			// One that is missing or broken matters only to a script that needs it.
			searches.Go(func() { usual[i], _ = inspect(name) })
		}
	}
	searches.Wait()
	return append(found, usual...), nil
}

// inspect examines a program's name or path, or a folder.
func inspect(entry string) (Interpreter, error) {
	home, _ := os.UserHomeDir()
	if rest, ok := strings.CutPrefix(entry, "~/"); ok {
		entry = filepath.Join(home, rest)
	}
	var err error
	if !strings.Contains(entry, "/") {
		if entry, err = exec.LookPath(entry); err != nil {
			return Interpreter{}, err
		}
	}
	if entry, err = filepath.Abs(entry); err != nil {
		return Interpreter{}, err
	}
	info, err := os.Stat(entry)
	if err != nil {
		return Interpreter{}, err
	}
	switch name := filepath.Base(entry); {
	case info.IsDir():
		return folder(entry, home)
	case strings.HasPrefix(name, "python") || strings.HasPrefix(name, "pypy"):
		return python(entry)
	case name == "node" || name == "nodejs":
		return node(entry)
	}
	return program(entry, filepath.Base(entry)), nil
}

// folder is a Python environment, or else an installation to show whole.
func folder(dir, home string) (Interpreter, error) {
	bin := filepath.Join(dir, "bin")
	if exists(dir, "pyvenv.cfg") || exists(bin, "python3") {
		return python(filepath.Join(bin, "python3"))
	}
	if view.Within(realPath(home), realPath(dir)) {
		return Interpreter{}, errors.New("it holds the home folder")
	}
	if !exists(bin) {
		bin = dir
	}
	return Interpreter{Bin: bin, Show: []string{dir}}, nil
}

// askPython imports only what is already loaded, so nothing in the working
// folder can take a module's place.
const askPython = `import sys, site
user = site.ENABLE_USER_SITE and site.USER_SITE in sys.path
print("", sys.executable, sys.prefix, sys.base_prefix, *([site.USER_BASE, site.USER_SITE] if user else ["", ""]), sep="\0", end="")`

func python(path string) (Interpreter, error) {
	answer, err := ask(5, path, "-c", askPython)
	if err != nil {
		return Interpreter{}, err
	}
	in := program(answer[0], "python3", "python")
	in.Show = slices.Concat(in.Show, installation(answer[1]), installation(answer[2]))
	if userBase, userSite := answer[3], answer[4]; userSite != "" { // pip install --user
		in.Show, in.Env = append(in.Show, userSite), []string{"PYTHONUSERBASE=" + userBase}
	}
	return in, nil
}

func node(path string) (Interpreter, error) {
	installed := realPath(path)
	if !isNodeItself(installed) {
		answer, err := ask(1, path, "-e", `process.stdout.write("\0" + process.execPath)`)
		if err != nil {
			return Interpreter{}, err
		}
		installed = answer[0]
	}
	in := program(installed, "node")
	in.Env = []string{"NODE_PATH=" + filepath.Join(installed, "../../lib/node_modules")} // npm install --global
	return in, nil
}

// isNodeItself reports whether a real path is plainly no shim: a binary called
// node, installed with its headers. Asking takes as long as starting a server.
func isNodeItself(path string) bool {
	file, err := elf.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	return filepath.Base(path) == "node" && exists(path, "../../include/node")
}

// program is an executable with the installation that it is part of, if any.
func program(path string, names ...string) Interpreter {
	in := Interpreter{Program: path, Names: names, Show: []string{path}}
	if dir := filepath.Dir(path); filepath.Base(dir) == "bin" {
		in.Bin = dir
		in.Show = append(in.Show, installation(filepath.Dir(dir))...)
	}
	if dir := filepath.Dir(realPath(path)); filepath.Base(dir) == "bin" {
		in.Show = append(in.Show, installation(filepath.Dir(dir))...)
	}
	return in
}

// installation returns the parts of a prefix that hold code. The rest may be
// anything: a prefix can be a project's folder, ~/.local, or home itself.
func installation(prefix string) []string {
	parts := []string{"bin", "lib", "lib64", "libexec", "pyvenv.cfg"}
	if exists(prefix, "conda-meta") {
		parts = append(parts, "share", "ssl", "etc/fonts", "fonts")
	}
	for i, part := range parts {
		parts[i] = filepath.Join(prefix, part)
	}
	return parts
}

// ask runs a program that prints n values, each after a NUL.
func ask(n int, path string, args ...string) ([]string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.WaitDelay = time.Second
	out, err := cmd.Output()
	if err != nil {
		return nil, err
	}
	values := strings.Split(string(out), "\x00")[1:]
	if len(values) != n || !filepath.IsAbs(values[0]) {
		return nil, fmt.Errorf("asked where it is installed, it printed %.80q", out)
	}
	return values, nil
}

func exists(path ...string) bool {
	_, err := os.Stat(filepath.Join(path...))
	return err == nil
}

func realPath(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return path
}
