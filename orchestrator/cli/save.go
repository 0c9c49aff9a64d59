package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// saveArtifacts writes a job's artifacts under out.
//
// With no out they go to the current folder, where a script chooses the names
// and the user's own files lie. There, a file that is replaced is first kept
// under another name, and hidden paths such as .git/hooks are left out.
func (a *app) saveArtifacts(ctx context.Context, job api.Job, out string) error {
	if len(job.Artifacts) == 0 {
		return nil
	}
	var saved []workspace.Entry
	keep := func(e workspace.Entry) bool { return e.Artifact && (out != "" || !strings.Contains("/"+e.Path, "/.")) }
	files, err := a.client.Workspace(ctx, job.ID, 0)
	if err == nil {
		for _, e := range files.Artifacts() {
			if keep(e) {
				saved = append(saved, e)
			}
		}
	}
	if err == nil && out == "" {
		err = a.keepReplaced(saved)
	}
	if err == nil {
		err = files.Checkout(ctx, cmp.Or(out, "."), keep)
	}
	short := api.ShortID(job.ID)
	if err != nil {
		return problem.New(problem.From(err).Code, "job %s %s, but its artifacts cannot be saved: %v", short, job.Status.Phrase(), err).
			WithHint("they are safe; get them with `kraal job checkout %s FOLDER`", short)
	}
	const named = 10
	for _, e := range saved[:min(named, len(saved))] {
		a.note("saved %s", strings.TrimPrefix(strings.TrimSuffix(cmp.Or(out, "."), "/")+"/"+e.Path, "./"))
	}
	if len(saved) > named {
		a.note("saved %d more", len(saved)-named)
	}
	if hidden := len(job.Artifacts) - len(saved); hidden > 0 {
		a.note("left out %s; --out or `kraal job checkout %s FOLDER` saves all", count(hidden, "hidden file"), short)
	}
	return nil
}

// keepReplaced gives a second name, as cp --backup=numbered would, to each file
// in the current folder that an artifact is about to change.
func (a *app) keepReplaced(artifacts []workspace.Entry) error {
	for _, e := range artifacts {
		if info, err := os.Lstat(e.Path); err != nil || !info.Mode().IsRegular() || holds(e.Path, e) {
			continue
		}
		for n := 1; ; n++ {
			backup := fmt.Sprintf("%s.~%d~", e.Path, n)
			if _, err := os.Lstat(backup); !errors.Is(err, fs.ErrNotExist) && err != nil {
				return err
			} else if err == nil {
				continue
			}
			if err := os.Rename(e.Path, backup); err != nil {
				return err
			}
			a.note("kept the earlier %s as %s", e.Path, backup)
			break
		}
	}
	return nil
}

// holds reports whether path is a regular file with the content of e.
func holds(path string, e workspace.Entry) bool {
	if info, err := os.Lstat(path); err != nil || !info.Mode().IsRegular() || info.Size() != e.Size {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return err == nil && hex.EncodeToString(hash.Sum(nil)) == e.SHA256
}
