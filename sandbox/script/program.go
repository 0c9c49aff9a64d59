package script

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

const (
	// headSize is how much of a script is read to decide how to run it.
	headSize      = 4 << 10
	byteOrderMark = "\ufeff"
)

// program returns the command line up to the step's own arguments.
func (r *run) program() ([]string, error) {
	if r.Shell != "" {
		shell, err := r.lookPath("bash", "sh")
		// A command typed on Windows means the same as one typed here.
		return []string{shell, "-c", strings.ReplaceAll(r.Shell, "\r\n", "\n"), path.Base(shell)}, err
	}
	head, mode, err := r.readHead()
	if err != nil {
		return nil, err
	}
	script := path.Join(r.skillPath(0), r.Script)
	if bytes.HasPrefix(head, []byte("\x7fELF")) {
		if mode&0o111 == 0 {
			return nil, problem.New(problem.Invalid, "%s is a binary without the execute bit", r.title()).
				WithHint("run chmod +x on it, and add the skill again")
		}
		return []string{script}, nil
	}

	names, options := interpreter(r.Script, head)
	if names == nil {
		return nil, problem.New(problem.Invalid, "nothing says how to run %s", r.title()).
			WithHint("begin it with a line such as #!/bin/sh, or give it an extension such as .py or .js")
	}
	if err := r.checkShellText(path.Base(names[0]), head); err != nil {
		return nil, err
	}
	found, err := r.lookPath(names...)
	return slices.Concat([]string{found}, options, []string{script}), err
}

// lookPath returns the first of names that the sandbox has.
func (r *run) lookPath(names ...string) (string, error) {
	var first error
	for _, name := range names {
		found, err := r.box.LookPath(name)
		if !problem.Is(err, problem.NotFound) {
			return found, err
		} else if first == nil {
			first = fmt.Errorf("%s needs an interpreter: %w", r.title(), err)
		}
	}
	return "", first
}

func (r *run) readHead() ([]byte, fs.FileMode, error) {
	skill := r.Skills[0]
	root, err := os.OpenRoot(skill.Root)
	if err != nil {
		return nil, 0, err
	}
	defer root.Close()
	if file, err := root.Open(path.Join(skill.Dir, r.Script)); err == nil {
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
			head := make([]byte, min(info.Size(), headSize))
			_, err := io.ReadFull(file, head)
			return head, info.Mode(), err
		}
	} else if errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) {
		return nil, 0, err
	}
	return nil, 0, noSuchScript(root.FS(), skill.Dir, skill.Name, r.Script)
}

// noSuchScript names the file in the skill's folder dir that was most likely meant.
func noSuchScript(pkg fs.FS, dir, skill, script string) error {
	var files []string
	byBase := map[string]string{}
	_ = fs.WalkDir(pkg, path.Clean(dir), func(name string, d fs.DirEntry, err error) error { // a hint is optional
		if err == nil && !d.IsDir() {
			name = strings.TrimPrefix(name, path.Clean(dir)+"/")
			files, byBase[d.Name()], byBase[strings.TrimSuffix(d.Name(), path.Ext(name))] = append(files, name), name, name
		}
		return nil
	})
	missing := problem.New(problem.NotFound, "%s has no script %q", skill, script)
	near := cmp.Or(byBase[path.Base(script)], userfile.Suggest(script, files),
		byBase[userfile.Suggest(path.Base(script), slices.Collect(maps.Keys(byBase)))])
	if near == "" {
		return missing.WithHint("give its path from the skill's folder; kraal skill view lists the files")
	}
	return missing.WithHint("did you mean %q?", near)
}

// interpreter returns the programs that could run a script, best first, and the
// options to give them.
func interpreter(script string, head []byte) (names, options []string) {
	extension := strings.ToLower(path.Ext(script))
	line, _, _ := strings.Cut(strings.TrimPrefix(string(head), byteOrderMark), "\n")
	line, hasShebang := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	if extension == ".py" || !hasShebang || len(words) == 0 {
		return byExtension(extension), nil
	}

	if path.Base(words[0]) == "env" && len(words) > 1 {
		// Starting env would cost as much as the rest of a small step, so it is
		// left out unless it has more to do than find a program.
		if words = words[1:]; words[0] == "-S" && len(words) > 1 {
			words = words[1:]
		}
		if rest := strings.Join(words, " "); strings.ContainsAny(rest, `"'\$`) || strings.Contains(words[0], "=") || words[0][0] == '-' {
			return []string{"env"}, []string{"-S", rest}
		}
	}
	// The author's machine may have had it in another place, or by another name.
	names = slices.Compact([]string{words[0], path.Base(words[0])})
	if strings.HasPrefix(path.Base(words[0]), "python") {
		names = append(names, "python3")
	}
	return names, words[1:]
}

func byExtension(extension string) []string {
	switch extension {
	case ".py":
		return []string{"python3", "python"}
	case ".sh":
		return []string{"bash", "sh"}
	case ".bash", ".zsh", ".php", ".lua":
		return []string{extension[1:]}
	case ".js", ".mjs", ".cjs":
		return []string{"node"}
	case ".ts", ".mts":
		return []string{"tsx", "bun", "node"}
	case ".rb":
		return []string{"ruby"}
	case ".pl":
		return []string{"perl"}
	case ".r":
		return []string{"Rscript"}
	case ".ps1":
		return []string{"pwsh"}
	}
	return nil
}

// checkShellText refuses a shell script as Windows editors save one. Run as it
// is, it could succeed, yet skip its first line or end its files' names with CR.
func (r *run) checkShellText(interpreter string, head []byte) error {
	var fault string
	switch {
	case !slices.Contains([]string{"sh", "bash", "dash", "zsh", "ksh"}, interpreter):
		return nil
	case 2*bytes.Count(head, []byte("\r\n")) > bytes.Count(head, []byte("\n")): // a few may be a here-document's data
		fault = "Windows (CRLF) line endings"
	case bytes.HasPrefix(head, []byte(byteOrderMark)):
		fault = "a byte order mark"
	default:
		return nil
	}
	return problem.New(problem.Invalid, "the shell script %s has %s", r.title(), fault).
		WithHint("run dos2unix on it, or save it as plain UTF-8 with LF line endings, and add the skill again")
}
