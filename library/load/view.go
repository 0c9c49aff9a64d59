package load

import (
	"bytes"
	"context"
	"fmt"
	"path"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// listedFiles is how many of a skill's files a view names.
const listedFiles = 200

// View is the reply of `kraal skill view`: a route, the skill's instructions,
// or one of its files.
type View struct {
	library.View
	Folder    string   `json:"folder,omitempty"` // where scripts find the skill
	Body      string   `json:"body,omitempty"`   // without the frontmatter
	Files     []string `json:"files"`            // from the skill's folder
	MoreFiles int      `json:"more_files,omitempty"`

	Content string `json:"content,omitempty"` // the text of File
	Data    []byte `json:"data,omitempty"`    // or its bytes, if it is not text
}

// View adds the content to what State.View allowed: the skill's body and list
// of files, or the one file named. That may be elsewhere in the skill's plugin,
// as "../../shared/notes.md", but never outside the package.
func (r *Reader) View(ctx context.Context, allowed *library.View) (*View, error) {
	view := &View{View: *allowed, Files: []string{}}
	if view.Route != nil {
		return view, nil
	}
	view.Folder = "$SKILL_DIR" // the path depends on the worker, and its tier
	pkg, err := r.open(ctx, view.Version.Pack, view.Version.Root)
	if err != nil {
		return nil, err
	}
	if view.File != "" {
		err = view.readFile(ctx, pkg)
	} else {
		err = view.readBody(ctx, pkg)
	}
	if err != nil {
		return nil, err
	}
	return view, nil
}

func (v *View) readBody(ctx context.Context, pkg stored) error {
	entries := pkg.below(v.Version.Dir)
	main := ""
	for _, e := range entries {
		if isSkillFile(e.Path) && e.Kind != workspace.Dir && (main == "" || compareSkillFiles(e.Path, main) < 0) {
			main = e.Path
		}
	}
	for _, e := range entries {
		switch {
		case e.Kind == workspace.Dir || e.Path == main:
		case len(v.Files) < listedFiles:
			v.Files = append(v.Files, e.Path)
		default:
			v.MoreFiles++
		}
	}
	text, err := pkg.text(ctx, path.Join(v.Version.Dir, main))
	if err != nil {
		return err
	}
	doc, err := splitDocument(text)
	v.Body = doc.body
	return err
}

func (v *View) readFile(ctx context.Context, pkg stored) error {
	file, hint := v.File, "the skill's view lists its files"
	name, inside := pkg.resolve(v.Version.Dir + "/" + file)
	if !inside || path.IsAbs(file) {
		return invalid("%.200q is outside the package of skill %q", file, v.Name).WithHint("give a path from the skill's folder; %s", hint)
	}
	if other := v.Closed(name); other != "" {
		return problem.New(problem.Disabled, "%.200q belongs to skill %q, which does not load here", file, other).
			WithHint("viewing that skill says why")
	}
	data, err := pkg.read(ctx, name)
	if problem.Is(err, problem.NotFound) {
		var names []string
		for _, e := range pkg.below(v.Version.Dir) {
			if e.Kind != workspace.Dir {
				names = append(names, e.Path)
			}
		}
		if near := userfile.Suggest(file, names); near != "" {
			hint = fmt.Sprintf("did you mean %q?", near)
		}
		return problem.New(problem.NotFound, "skill %q has no file %.200q", v.Name, file).WithHint("%s", hint)
	} else if err != nil {
		return err
	}
	v.Lessons = []library.Lesson{}
	if text, err := userfile.Text(data); err == nil && !bytes.ContainsRune(text, 0) && (utf8.Valid(data) || !bytes.ContainsRune(text, utf8.RuneError)) {
		v.Content = string(text)
	} else {
		v.Data = data
	}
	return nil
}

// Text is the view as a model or a person reads it. For a file that is not
// text, it is the file's bytes.
func (v *View) Text() string {
	switch {
	case v.Route != nil:
		return v.Route.Message + "\n"
	case v.File != "":
		return v.Content + string(v.Data)
	}
	var text strings.Builder
	text.WriteString(v.Body + "\n")
	if len(v.Lessons) > 0 {
		text.WriteString("\n## Lessons\n\n")
	}
	for _, lesson := range v.Lessons {
		fmt.Fprintf(&text, "- %s: %s\n", lesson.Added.UTC().Format(time.DateOnly), strings.ReplaceAll(lesson.Text, "\n", "\n  "))
	}
	if len(v.Files) > 0 {
		fmt.Fprintf(&text, "\n## Files\n\nScripts find these in %s.\n\n", v.Folder)
	}
	for _, file := range v.Files {
		fmt.Fprintf(&text, "- %s\n", strings.ReplaceAll(file, "\n", `\n`))
	}
	if v.MoreFiles > 0 {
		fmt.Fprintf(&text, "- and %d more\n", v.MoreFiles)
	}
	return text.String()
}
