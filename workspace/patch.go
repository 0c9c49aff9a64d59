package workspace

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"github.com/rogpeppe/go-internal/diff"
)

// maxPatched is the largest file of which there is a patch.
const maxPatched = 1 << 20

// Verb says what became of the path.
func (c Change) Verb() string {
	switch {
	case c.Before == nil:
		return "added"
	case c.After == nil:
		return "deleted"
	case c.Before.Mode != c.After.Mode:
		return fmt.Sprintf("changed (mode %o to %o)", c.Before.Mode, c.After.Mode)
	}
	return "changed"
}

// Patch returns one of Diff's changes as a unified diff, or "" unless both of
// its sides are text of up to 1 MiB.
func Patch(ctx context.Context, from, to *Tree, c Change) (string, error) {
	old, oldIsText, oldErr := from.text(ctx, c.Before)
	now, nowIsText, nowErr := to.text(ctx, c.After)
	if err := errors.Join(oldErr, nowErr); err != nil || !oldIsText || !nowIsText {
		return "", err
	}
	_, patch, _ := bytes.Cut(diff.Diff("a/"+c.Path, old, "b/"+c.Path, now), []byte("\n")) // without its own heading
	return string(patch), nil
}

// text reads a small text file. What is absent counts as empty text.
func (t *Tree) text(ctx context.Context, e *Entry) (text []byte, isText bool, err error) {
	if e == nil || e.Kind != File || e.Size > maxPatched {
		return nil, e == nil, nil
	}
	r, err := t.Open(ctx, e.Path)
	if err != nil {
		return nil, false, err
	}
	defer r.Close()
	text, err = io.ReadAll(r)
	return text, utf8.Valid(text) && !bytes.Contains(text, []byte{0}), err
}
