package console

import (
	"bytes"
	"encoding/csv"
	"html/template"
	"mime"
	"path"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/front"
	"github.com/kraal/kraal/workspace"
)

// preview is as much of a file as a page shows. With no Kind, it can only be downloaded.
type preview struct {
	workspace.Entry
	Page, Raw string // addresses
	Kind      string
	Markdown  template.HTML
	Rows      [][]string
	Text      string
	Cut       bool
}

const (
	previewRows    = 200
	previewColumns = 50
	pdf            = "application/pdf"
)

// isImage lists what an img element shows. There, even an SVG runs no script.
func isImage(mediaType string) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/svg+xml"}, mediaType)
}

func (v *visit) preview(tree *workspace.Tree, job api.JobAt, file workspace.Entry) (preview, error) {
	address := func(part, path string) string { return jobLink(job.ID, part, "path", path, "at", job.At) }
	p := preview{Entry: file, Page: address("file", file.Path), Raw: address("raw", file.Path)}
	switch {
	case file.Kind != workspace.File:
		return p, nil
	case isImage(file.MediaType):
		p.Kind = "image"
		return p, nil
	case file.MediaType == pdf:
		p.Kind = "pdf"
		return p, nil
	}
	data, err := tree.ReadRange(v.ctx(), file.Path, 0, min(file.Size, maxMarkdown))
	if err != nil {
		return p, err
	}
	text, err := userfile.Text(data)
	if p.Cut = file.Size > maxMarkdown; err != nil || bytes.ContainsRune(text, 0) {
		return p, nil //nolint:nilerr // it is not text
	}
	switch p.Kind, p.Text = "text", string(text); file.MediaType {
	case "text/markdown":
		p.Kind, p.Markdown = "markdown", markdown(p.Text, func(name string, image bool) string {
			if name = path.Join(path.Dir(file.Path), name); image {
				return address("raw", name)
			}
			return address("file", name)
		})
	case "text/csv":
		p.tabulate(',')
	case "text/tab-separated-values":
		p.tabulate('\t')
	}
	return p, nil
}

// tabulate leaves what it cannot parse as text.
func (p *preview) tabulate(comma rune) {
	reader := csv.NewReader(strings.NewReader(p.Text))
	reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = comma, -1, true
	rows, err := reader.ReadAll()
	if p.Cut && len(rows) > 0 {
		rows = rows[:len(rows)-1] // which may be half a row
	}
	if err != nil || len(rows) == 0 {
		return
	}
	p.Kind, p.Rows, p.Cut = "table", rows[:min(len(rows), previewRows)], p.Cut || len(rows) > previewRows
	for i, row := range p.Rows {
		p.Rows[i], p.Cut = row[:min(len(row), previewColumns)], p.Cut || len(row) > previewColumns
	}
}

// previews returns those of a job's first artifacts that have one.
func (v *visit) previews(job api.Job) (previews []preview, err error) {
	if len(job.Artifacts) == 0 {
		return nil, nil
	}
	at := api.JobAt{ID: job.ID}
	tree, err := v.Files(v.ctx(), at)
	for i := 0; err == nil && i < min(len(job.Artifacts), previewsShown); i++ {
		var p preview
		if file, found := tree.Lookup(job.Artifacts[i].Path); found {
			p, err = v.preview(tree, at, file)
		}
		if p.Kind != "" {
			previews = append(previews, p)
		}
	}
	return previews, err
}

// lookup finds the file that the query names.
func (v *visit) lookup() (tree *workspace.Tree, job api.JobAt, file workspace.Entry, err error) {
	at, err := v.number("at")
	if job = (api.JobAt{ID: v.id(), At: uint64(at)}); err == nil {
		tree, err = v.Files(v.ctx(), job)
	}
	if err != nil {
		return nil, job, file, err
	}
	name := v.r.Form.Get("path")
	file, found := tree.Lookup(name)
	if !found {
		err = problem.New(problem.NotFound, "the job has no file %.200q", name).WithHint("its workspace lists those that it has")
	}
	return tree, job, file, err
}

func (v *visit) file() error {
	return v.jobTab("file", true, func(api.Job) (any, error) {
		tree, job, file, err := v.lookup()
		if err != nil {
			return nil, err
		}
		return v.preview(tree, job, file)
	})
}

// rawFile gives a file its own media type only if that is an image's or PDF, so
// that no page can load one as a script or a style.
func (v *visit) rawFile() error {
	tree, _, file, err := v.lookup()
	if err != nil {
		return err
	}
	content, err := tree.Open(v.ctx(), file.Path)
	if err != nil {
		return err
	}
	defer content.Close()
	mediaType := "application/octet-stream"
	if isImage(file.MediaType) || file.MediaType == pdf {
		mediaType = file.MediaType
	}
	if front.Attach(v.w, path.Base(file.Path), mediaType); mediaType == pdf && v.word("inline") != "" {
		// For the browser's own viewer, which has an origin of its own.
		v.w.Header().Set("Content-Disposition", mime.FormatMediaType("inline", map[string]string{"filename": path.Base(file.Path)}))
	}
	front.Send(v.w, content, file.Size)
	return nil
}
