package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// saveArtifacts writes a job's artifacts under out. Those of a job that did not
// succeed may be half made, so they replace nothing.
//
// With no out they go to the current folder, where a script chooses the names
// and the user's own files lie. There, a file that is replaced is first kept
// under another name, and hidden paths such as .git/hooks are left out.
func (a *app) saveArtifacts(ctx context.Context, job api.Job, out string) error {
	if len(job.Artifacts) == 0 {
		return nil
	}
	var (
		saved    []workspace.Entry
		hidden   int
		withheld []string
	)
	files, err := a.client.Workspace(ctx, job.ID, 0)
	if err == nil {
		for _, e := range files.Artifacts() {
			switch {
			case out == "" && strings.Contains("/"+e.Path, "/."):
				hidden++
			case job.Status != api.Succeeded && wouldReplace(cmp.Or(out, "."), e) != nil:
				withheld = append(withheld, path.Join(out, e.Path))
			default:
				saved = append(saved, e)
			}
		}
	}
	if err == nil && out == "" {
		err = a.keepReplaced(saved)
	}
	if err == nil {
		chosen := make(map[string]bool, len(saved))
		for _, e := range saved {
			chosen[e.Path] = true
		}
		err = files.Checkout(ctx, cmp.Or(out, "."), func(e workspace.Entry) bool { return chosen[e.Path] })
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
	if len(withheld) > 0 {
		names := withheld[0]
		if len(withheld) > 1 {
			names += " and " + count(len(withheld)-1, "other file")
		}
		a.note("did not replace %s, as the job %s; `kraal job checkout %s FOLDER` saves all", names, job.Status.Phrase(), short)
	}
	if hidden > 0 {
		a.note("left out %s; --out or `kraal job checkout %s FOLDER` saves all", count(hidden, "hidden file"), short)
	}
	return nil
}

// keepReplaced renames, as cp --backup=numbered would, each file or link in the
// current folder that an artifact is about to change. If any artifact cannot be
// saved, it renames nothing.
func (a *app) keepReplaced(artifacts []workspace.Entry) error {
	var replaced []string
	for _, e := range artifacts {
		for name := e.Path; name != "."; name = path.Dir(name) {
			switch info, err := os.Lstat(name); {
			case err != nil:
			case info.IsDir() == (name == e.Path):
				return problem.New(problem.Conflict, "%s is in the way of %s", name, e.Path)
			case name == e.Path && !holds(name, e):
				replaced = append(replaced, name)
			}
		}
	}
	for _, name := range replaced {
		backup, taken := "", true
		for n := 1; taken; n++ {
			backup = fmt.Sprintf("%s.~%d~", name, n)
			_, err := os.Lstat(backup)
			taken = err == nil || slices.ContainsFunc(artifacts, func(e workspace.Entry) bool { return e.Path == backup })
		}
		if err := os.Rename(name, backup); err != nil {
			return err
		}
		a.note("kept the earlier %s as %s", name, backup)
	}
	return nil
}

// holds reports whether path is already the file or link e.
func holds(path string, e workspace.Entry) bool {
	if e.Kind == workspace.Link {
		target, err := os.Readlink(path)
		return err == nil && target == e.Target
	}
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
