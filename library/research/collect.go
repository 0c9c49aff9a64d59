package research

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/problem"
)

const maxSourceSize = 32 << 20

// errNotInput marks a file that the job put in the workspace, not the user.
var errNotInput = errors.New("not an input")

// collect registers the workspace's input documents as numbered sources. The
// inputs lie over the template's files, so a file is an input unless the
// template holds the same bytes at the same path.
func collect(workspace *os.Root, template fs.FS, asked string) (string, error) {
	if _, err := parseQuestion(asked); err != nil {
		return "", err
	}
	if _, err := fs.Stat(template, "."); err != nil {
		return "", fmt.Errorf("reading the workspace template: %w", err)
	}
	c := collector{workspace: workspace, template: template, registerPath: registerPath(workspace)}
	if err := fs.WalkDir(workspace.FS(), ".", c.visit); err != nil {
		return "", err
	}
	first := map[string]string{} // the path of the source with each digest
	for s, err := range inOrder(c.files, c.inspect) {
		switch {
		case err != nil:
			c.skip(s.Path, err)
		case first[s.SHA256] != "":
			c.skip(s.Path, fmt.Errorf("a copy of %s", first[s.SHA256]))
		default:
			first[s.SHA256], s.Number = s.Path, len(c.Sources)+1
			c.Sources = append(c.Sources, s)
		}
	}
	if len(c.Sources) == 0 {
		return "", noSources(c.Skipped)
	}
	c.Report = reportPath(workspace)
	if err := c.save(workspace); err != nil {
		return "", err
	}
	done := "Collected " + count(len(c.Sources), "source")
	if len(c.Skipped) > 0 {
		done += "; skipped " + summarise(c.Skipped)
	}
	return done, nil
}

type collector struct {
	register
	workspace    *os.Root
	template     fs.FS
	registerPath string
	files        []file
}

type file struct {
	name  string
	entry fs.DirEntry
}

func (c *collector) visit(name string, entry fs.DirEntry, err error) error {
	switch {
	case err != nil:
		c.skip(name+"/", err)
	case !entry.IsDir():
		c.files = append(c.files, file{name, entry})
	case isToolFolder(name):
		c.skip(name+"/", errors.New("a folder that a tool keeps for itself"))
		return fs.SkipDir
	}
	return nil
}

func (c *collector) skip(name string, reason error) {
	if pathErr, ok := errors.AsType[*fs.PathError](reason); ok {
		reason = pathErr.Err
	}
	if !errors.Is(reason, errNotInput) {
		c.Skipped = append(c.Skipped, skipped{name, reason.Error()})
	}
}

// inspect returns a file as a source, and the reason, if any, not to take it.
func (c *collector) inspect(f file) (source, error) {
	name := f.name
	data, err := c.read(name, f.entry)
	if err != nil {
		return source{Path: name}, err
	}
	if own, unread := fs.ReadFile(c.template, name); unread == nil && bytes.Equal(own, data) {
		err = errNotInput
	} else if isBrief(data) {
		err = errors.New("an earlier brief, which is not evidence")
	} else {
		_, err = parse(name, data)
	}
	return source{Path: name, SHA256: digest(data)}, err
}

func (c *collector) read(name string, entry fs.DirEntry) ([]byte, error) {
	info, err := entry.Info()
	switch {
	case err != nil:
		return nil, err
	case name == c.registerPath:
		return nil, errNotInput
	case !utf8.ValidString(name):
		return nil, errors.New("the name is not UTF-8")
	case !info.Mode().IsRegular():
		return nil, errors.New("a link, which is not followed")
	case readerFor(name) == nil:
		return nil, fmt.Errorf("%s is not Markdown, text, HTML or PDF", strings.ToLower(path.Ext(name)))
	case info.Size() > maxSourceSize:
		return nil, fmt.Errorf("larger than %d MiB", maxSourceSize>>20)
	}
	return c.workspace.ReadFile(name)
}

// isToolFolder reports whether a folder inside an input is one that programs
// fill. One given as an input itself is read like any other.
func isToolFolder(name string) bool {
	tools := []string{".git", ".hg", ".svn", ".venv", "node_modules", "__pycache__", "__MACOSX"}
	return strings.Contains(name, "/") && slices.Contains(tools, path.Base(name))
}

// reportPath returns report/report.md, unless that is a document of the user's:
// artifacts are saved into the user's folder, where the brief would replace it.
func reportPath(workspace *os.Root) string {
	folder := ownFolder(workspace, "report")
	for n := 1; ; n++ {
		name := path.Join(folder, numbered("report", n)+".md")
		if _, err := workspace.Lstat(name); err != nil {
			return name
		}
		if data, err := workspace.ReadFile(name); err == nil && isBrief(data) {
			return name
		}
	}
}

func noSources(all []skipped) error {
	const hint = "add Markdown, text, HTML or PDF files, or a folder of them, with --input PATH"
	if len(all) == 0 {
		return problem.New(problem.Invalid, "there are no documents to research").WithHint(hint)
	}
	return problem.New(problem.Invalid, "no input can be used: skipped %s", summarise(all)).WithHint(hint)
}

func summarise(all []skipped) string {
	first := fmt.Sprintf("%q (%s)", all[0].Path, squash(all[0].Reason))
	if len(all) == 1 {
		return first
	}
	return fmt.Sprintf("%s and %d more", first, len(all)-1)
}
