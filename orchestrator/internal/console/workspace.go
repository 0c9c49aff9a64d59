package console

import (
	"cmp"
	"slices"
	"strings"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// What one page shows of a workspace.
const (
	filesShown   = 200
	changesShown = 50
	patchBudget  = 2 << 20 // bytes of the files that are compared
	linesShown   = 400     // of each patch
)

// workspacePage has either the files, or else what the checkpoint At changed.
type workspacePage struct {
	Checkpoints []api.Layer
	At          uint64
	Files       []sourcedFile
	Changes     []fileChange
	Paging
}

type sourcedFile struct {
	workspace.Entry
	Source string
}

type fileChange struct {
	workspace.Change
	Lines []patchLine
	Cut   bool
}

type patchLine struct{ Class, Text string }

// Paging is a place in a list that is all known.
type Paging struct{ From, To, Total, Previous int }

// First numbers the first item on the page, from 1.
func (p Paging) First() int { return p.From + 1 }

func paged[T any](items []T, offset int64, limit int) ([]T, Paging) {
	from := int(min(offset, int64(len(items))))
	p := Paging{From: from, To: min(from+limit, len(items)), Total: len(items), Previous: max(0, from-limit)}
	return items[p.From:p.To], p
}

func (v *visit) workspace() error {
	return v.jobTab("workspace", true, func(job api.Job) (any, error) {
		at, atErr := v.number("at")
		offset, offsetErr := v.number("offset")
		layers, err := call(v, api.ReadLayers, api.JobAt{ID: job.ID})
		if err := cmp.Or(atErr, offsetErr, err); err != nil {
			return nil, err
		}
		p := workspacePage{At: uint64(at), Checkpoints: slices.DeleteFunc(slices.Clone(layers), func(l api.Layer) bool { return l.Seq <= job.Seq })}
		if p.At != 0 {
			return &p, v.listChanges(&p, job, offset)
		}
		tree, err := v.Files(v.ctx(), api.JobAt{ID: job.ID})
		if err != nil {
			return nil, err
		}
		var files []workspace.Entry
		files, p.Paging = paged(slices.DeleteFunc(tree.Entries(), func(e workspace.Entry) bool { return e.Kind == workspace.Dir }), offset, filesShown)
		for _, file := range files {
			sourced := sourcedFile{Entry: file}
			if file.Layer < len(layers) { // a running job may have written more by now
				sourced.Source = layers[file.Layer].Source
			}
			p.Files = append(p.Files, sourced)
		}
		return &p, nil
	})
}

func (v *visit) listChanges(p *workspacePage, job api.Job, offset int64) error {
	before, beforeErr := v.Files(v.ctx(), api.JobAt{ID: job.ID, At: max(p.At-1, job.Seq)})
	after, err := v.Files(v.ctx(), api.JobAt{ID: job.ID, At: p.At})
	if err := cmp.Or(beforeErr, err); err != nil {
		return err
	}
	changes := slices.DeleteFunc(workspace.Diff(before, after), func(c workspace.Change) bool { return cmp.Or(c.After, c.Before).Kind == workspace.Dir })
	changes, p.Paging = paged(changes, offset, changesShown)
	budget := int64(patchBudget)
	for _, c := range changes {
		shown := fileChange{Change: c, Cut: true}
		if size := cmp.Or(c.After, c.Before).Size; size <= budget {
			budget -= size
			patch, err := workspace.Patch(v.ctx(), before, after, c)
			if err != nil {
				return err
			}
			shown.Lines, shown.Cut = patchLines(patch)
		}
		p.Changes = append(p.Changes, shown)
	}
	return nil
}

func patchLines(patch string) (lines []patchLine, cut bool) {
	_, hunks, found := strings.Cut(patch, "\n@@")
	if !found {
		return nil, false
	}
	for line := range strings.Lines("@@" + hunks) {
		if len(lines) == linesShown {
			return lines, true
		}
		lines = append(lines, patchLine{map[byte]string{'+': "plus", '-': "minus", '@': "hunk"}[line[0]], line})
	}
	return lines, false
}
