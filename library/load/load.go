// Package load carries packages between files and the library. It finds the
// skills and plugins in a folder, an archive or one Markdown file, lints them,
// uploads and installs them, and reads them back for a view.
//
// Loading is lenient: one bad skill never stops the rest, and none is left out
// without a diagnostic. A value that cannot be read never makes anything more
// available. Nothing is uploaded for a package that is refused, and no file
// outside a package is ever read into it.
package load

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

// Limits. What passes one is refused before its content is read.
const (
	maxArchive     userfile.Size = 50 << 20  // a .zip or .skill, as stored
	maxExpanded    userfile.Size = 256 << 20 // one package, or all that is in an archive
	maxText        userfile.Size = 1 << 20   // a SKILL.md, prompt or manifest, or a file that is viewed
	maxFrontmatter userfile.Size = 64 << 10

	maxFiles      = 50_000  // and folders, in one package or archive
	maxCollection = 500_000 // files and folders below one path
	maxDepth      = 64
)

// Level is how much a diagnostic matters.
type Level string

// The levels. When adding, an error means that something was left out. In a
// lint, it also means that a rule of the specification is broken.
const (
	Error   Level = "error"
	Warning Level = "warning"
	Note    Level = "note"

	silent Level = ""
)

// Diagnostic is a remark on one file.
type Diagnostic struct {
	Path    string `json:"path"`
	Line    int    `json:"line,omitempty"`
	Level   Level  `json:"level"`
	Message string `json:"message"`
	Hint    string `json:"hint,omitempty"`

	code problem.Code
	lint Level // what Level is in a lint
}

// String is the diagnostic in one line, as compilers write them.
func (d Diagnostic) String() string {
	text := fmt.Sprintf("%s: %s: %s", d.place(), d.Level, d.Message)
	if d.Hint != "" {
		text += " (" + d.Hint + ")"
	}
	return text
}

func (d Diagnostic) place() string {
	if d.Line == 0 {
		return d.Path
	}
	return fmt.Sprintf("%s:%d", d.Path, d.Line)
}

func (d Diagnostic) problem() error {
	return &problem.Error{Code: d.code, Message: d.place() + ": " + d.Message, Hint: d.Hint}
}

// report collects diagnostics.
type report []Diagnostic

// add notes err at one level for adding and another for a lint.
func (r *report) add(adding, lint Level, at *node, line int, err error) {
	p := problem.From(err)
	*r = append(*r, Diagnostic{at.shown, line, adding, p.Message, p.Hint, p.Code, lint})
}

// fail notes why something is left out.
func (r *report) fail(at *node, line int, err error) { r.add(Error, Error, at, line, err) }

// warn notes a mistake that loading works around.
func (r *report) warn(at *node, line int, err error) { r.add(Warning, Error, at, line, err) }

// note tells of something that is not a mistake.
func (r *report) note(at *node, err error) { r.add(Note, Note, at, 0, err) }

// sorted returns what is not silent, by file and line, and never nil.
func (r report) sorted() []Diagnostic {
	list := slices.DeleteFunc(append([]Diagnostic{}, r...), func(d Diagnostic) bool { return d.Level == silent })
	slices.SortFunc(list, func(a, b Diagnostic) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(list)
}

// failure explains why nothing came of a path: its first error, if it has one.
func (r report) failure(root *node) error {
	errs := slices.DeleteFunc(r.sorted(), func(d Diagnostic) bool { return d.Level != Error })
	switch len(errs) {
	case 0:
		return problem.New(problem.NotFound, "%s holds no skill, and no plugin that Kraal can use", root.shown).
			WithHint("a skill is a folder with a SKILL.md; `kraal skill new NAME` makes one")
	case 1:
		return errs[0].problem()
	}
	first := slices.IndexFunc(errs, func(d Diagnostic) bool { return d.code != problem.Failed })
	return fmt.Errorf("%w (and %d more errors)", errs[max(first, 0)].problem(), len(errs)-1)
}

func invalid(format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, format, args...)
}

func tooLarge(format string, args ...any) *problem.Error {
	return problem.New(problem.TooLarge, format, args...)
}
