package audit

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/workspace"
)

// Unpack writes a verified bundle's files below dir: inputs/, the job's last
// workspace/ with its artifacts, and skills/DIGEST/ for each version that it used.
func (b *Bundle) Unpack(ctx context.Context, dir string) error {
	checkout := func(folder, root string, packs ...workspace.Pack) error {
		tree, err := workspace.Load(ctx, b.store(), packs...)
		if err != nil {
			return err
		}
		return tree.Checkout(ctx, filepath.Join(dir, folder), func(e workspace.Entry) bool {
			return root == "." || strings.HasPrefix(e.Path+"/", root+"/")
		})
	}
	skill := func(digest, root string, pack workspace.Pack) error {
		return checkout(filepath.Join("skills", filepath.Base("/"+digest)), root, pack)
	}
	for _, e := range b.events {
		if installed, ok := e.Data.(*library.PackageInstalled); ok && installed.Pack.Size > 0 {
			if err := skill(installed.Digest, installed.Root, installed.Pack); err != nil {
				return err
			}
		}
	}
	job, err := b.job()
	if err != nil || job.Erased {
		return err
	}
	if draft := job.Draft; draft != nil {
		if err := skill(draft.Digest, draft.Root, draft.Pack); err != nil {
			return err
		}
	}
	if err := checkout("inputs", ".", api.Packs(job.Base)...); err != nil {
		return err
	}
	return checkout("workspace", ".", api.Packs(job.Files())...)
}

// job returns what the job's events add up to.
func (b *Bundle) job() (job *api.Record, err error) {
	for _, e := range b.events {
		if e.Job != "" && err == nil {
			job, err = core.ApplyAlone(job, e)
		}
	}
	return job, err
}
