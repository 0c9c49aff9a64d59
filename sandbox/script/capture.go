package script

import (
	"bytes"
	"cmp"
	"io"
	"regexp"
)

const (
	// tailSize is how much of a stream's end is kept to explain a failure.
	tailSize = 4 << 10
	// maxLine is how much of a line the failure pattern sees.
	maxLine = 1 << 20
)

// capture is one output stream of a program. It masks secrets, then watches
// what it passes on.
type capture struct {
	masker
	watcher
}

func (r *run) capture(to io.Writer) *capture {
	c := &capture{watcher: watcher{next: cmp.Or(to, io.Discard), failure: r.contract.failure}}
	c.masker = masker{secrets: r.secrets, to: &c.watcher}
	return c
}

func (c *capture) Write(p []byte) (int, error) { return c.masker.Write(p) }

func (c *capture) flush(cut bool) error {
	err := c.masker.flush(cut)
	if len(c.line) > 0 {
		c.endLine()
	}
	return err
}

// watcher keeps a stream's tail, and looks for a line that matches failure.
type watcher struct {
	next    io.Writer
	failure *regexp.Regexp

	tail    []byte
	line    []byte
	matched bool
}

func (w *watcher) Write(p []byte) (int, error) {
	w.tail = append(w.tail, p[max(0, len(p)-tailSize):]...)
	w.tail = w.tail[max(0, len(w.tail)-tailSize):]
	if w.failure != nil && !w.matched {
		for part := range bytes.Lines(p) {
			w.line = append(w.line, part[:min(len(part), maxLine-len(w.line))]...)
			if part[len(part)-1] == '\n' {
				w.endLine()
			}
		}
	}
	return w.next.Write(p)
}

func (w *watcher) endLine() {
	w.matched = w.matched || w.failure.Match(bytes.TrimRight(w.line, "\r\n"))
	w.line = w.line[:0]
}
