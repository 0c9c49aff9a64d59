package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"golang.org/x/term"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// printer is where an invocation writes.
type printer struct {
	stdout, stderr io.Writer
	json           bool
}

func newPrinter() printer { return printer{stdout: harmless(os.Stdout), stderr: harmless(os.Stderr)} }

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// harmless keeps what jobs and skills wrote from steering a terminal. A file or
// a pipe gets its exact bytes. A carriage return passes, for progress bars.
func harmless(f *os.File) io.Writer {
	if !isTerminal(f) {
		return f
	}
	return transform.NewWriter(f, runes.Map(func(r rune) rune {
		if r == '\r' {
			return r
		}
		return disarm(r)
	}))
}

// disarm replaces a character that moves the cursor, begins an escape sequence or
// reorders the text around it.
func disarm(r rune) rune {
	if unicode.IsControl(r) && r != '\n' && r != '\t' || '\u202A' <= r && r <= '\u202E' || '\u2066' <= r && r <= '\u2069' {
		return unicode.ReplacementChar
	}
	return r
}

// inert is text for people to read, which may reach a terminal through a pipe too.
func inert(text string) string { return strings.Map(disarm, strings.ReplaceAll(text, "\r\n", "\n")) }

// print writes value as JSON, or else calls text.
func (p *printer) print(value any, text func()) error {
	if !p.json {
		text()
		return nil
	}
	encoder := json.NewEncoder(p.stdout)
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// say writes a line of the result.
func (p *printer) say(format string, args ...any) {
	_, _ = io.WriteString(p.stdout, inert(fmt.Sprintf(format+"\n", args...)))
}

// note writes a line of progress or a diagnostic.
func (p *printer) note(format string, args ...any) {
	_, _ = io.WriteString(p.stderr, inert(fmt.Sprintf(format+"\n", args...)))
}

func (p *printer) fail(err *api.Error) {
	_ = p.print(map[string]any{"error": err}, func() { p.note("kraal: %s", explain(err)) })
}

// explain is an error and its hint in one line.
func explain(err *api.Error) string { return oneLine(problem.Explain(err)) }

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// brief is text as a cell of a table.
func brief(text string) string { return library.Clip(oneLine(text), 72) }

// table prints a row for each item under tab-separated headings, or says that
// there are none.
func table[T any](p *printer, none, headings string, row func(T) []any) func([]T) {
	return func(items []T) {
		if len(items) == 0 {
			p.note("%s", none)
			return
		}
		w := tabwriter.NewWriter(p.stdout, 0, 0, 2, ' ', 0)
		_, _ = fmt.Fprintln(w, headings)
		for _, item := range items {
			var cells []string
			for _, cell := range row(item) {
				cells = append(cells, inert(oneLine(fmt.Sprint(cell))))
			}
			_, _ = fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
		}
		_ = w.Flush()
	}
}

// field prints a labelled line, unless the value is empty.
func (p *printer) field(label, value string) {
	if value != "" {
		p.say("%-10s %s", label, strings.ReplaceAll(strings.TrimRight(value, "\n"), "\n", "\n           "))
	}
}

func clock(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func shortDigest(digest string) string { return digest[:min(12, len(digest))] }

// count is a number with its noun.
func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

// wholeRunes passes text on without splitting a character between two writes.
func wholeRunes(w io.Writer) io.Writer { return transform.NewWriter(w, runes.ReplaceIllFormed()) }

// section prints a table after a blank line, unless it would be empty.
func section[T any](a *app, items []T, headings string, row func(T) []any) {
	if len(items) > 0 {
		a.say("")
		table(&a.printer, "", headings, row)(items)
	}
}

func yesOrBlank(b bool) string {
	if b {
		return "yes"
	}
	return ""
}

func yesOrNo(b bool) string { return cmp.Or(yesOrBlank(b), "no") }
