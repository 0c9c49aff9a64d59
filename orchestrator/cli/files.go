package cli

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/workspace"
)

func (a *app) workspace(ctx context.Context, id string, at uint64) (orchestrator.Workspace, error) {
	client, err := a.connect()
	if err != nil {
		return orchestrator.Workspace{}, err
	}
	return client.Workspace(ctx, id, at)
}

// file is a row of `job files`.
type file struct {
	workspace.Entry
	Source string `json:"source"` // what last wrote it
	Seq    uint64 `json:"seq,omitempty"`
}

func (a *app) filesCommand() *cobra.Command {
	var at uint64
	cmd := a.command("files ID", "List a job's files, and what wrote each", "kraal job files 3f2a9c1e", func(ctx context.Context, args []string) error {
		w, err := a.workspace(ctx, args[0], at)
		if err != nil {
			return err
		}
		files := []file{}
		for _, e := range w.Entries() {
			if e.Kind != workspace.Dir {
				files = append(files, file{e, w.Layers[e.Layer].Source, w.Layers[e.Layer].Seq})
			}
		}
		rows := table(&a.printer, "no files", "PATH\tBYTES\tWRITTEN BY\tARTIFACT", func(f file) []any {
			if f.Kind == workspace.Link {
				f.Path += " -> " + f.Target
			}
			return []any{f.Path, f.Size, f.Source, yesOrBlank(f.Artifact)}
		})
		return a.print(files, func() { rows(files) })
	})
	atFlag(cmd, &at)
	return cmd
}

func (a *app) checkoutCommand() *cobra.Command {
	var (
		at    uint64
		force bool
	)
	cmd := a.command("checkout ID DIR", "Write a job's workspace into a folder", "kraal job checkout 3f2a9c1e ./workspace --at 42",
		func(ctx context.Context, args []string) error {
			w, err := a.workspace(ctx, args[0], at)
			if err != nil {
				return err
			}
			dir, files, left := args[1], 0, []string{}
			for _, e := range w.Entries() {
				if e.LeadsOutside() {
					left = append(left, e.Path)
					a.note("left out %s, a link that leads out of the workspace", e.Path)
				} else if e.Kind != workspace.Dir {
					files++
					if err := wouldReplace(dir, e); err != nil && !force {
						return err
					}
				}
			}
			if err := w.Checkout(ctx, dir, nil); err != nil {
				return err
			}
			return a.print(map[string]any{"dir": dir, "files": files, "left_out": left}, func() { a.note("wrote %s to %s", count(files, "file"), dir) })
		})
	atFlag(cmd, &at)
	cmd.Flags().BoolVar(&force, "force", false, "replace files that differ")
	return cmd
}

func wouldReplace(dir string, e workspace.Entry) error {
	path := dir + "/" + e.Path
	if _, err := os.Lstat(path); errors.Is(err, fs.ErrNotExist) || holds(path, e) {
		return nil
	} else if err != nil {
		return problem.New(problem.Conflict, "cannot write %s: %v", path, errors.Unwrap(err)).WithHint("name an empty folder")
	}
	return problem.New(problem.Conflict, "%s exists, and differs from the job's", path).WithHint("name an empty folder, or add --force")
}

// change is a row of `job diff`.
type change struct {
	workspace.Change
	Patch string `json:"patch,omitempty"` // for text of up to 1 MiB
}

func (a *app) diffCommand() *cobra.Command {
	var from, to uint64
	cmd := a.command("diff ID", "Show how a job's workspace changed between two events", "kraal job diff 3f2a9c1e --from 40 --to 42",
		func(ctx context.Context, args []string) error {
			changes, err := a.changes(ctx, args[0], from, to)
			if err != nil {
				return err
			}
			return a.print(changes, func() {
				for _, c := range changes {
					if cmp.Or(c.After, c.Before).Kind == workspace.Dir {
						c.Path += "/"
					}
					a.say("%s %s", c.Verb(), c.Path)
					_, _ = io.WriteString(a.stdout, c.Patch)
				}
			})
		})
	cmd.Flags().Uint64Var(&from, "from", 0, "the earlier `event` (default the job's creation)")
	cmd.Flags().Uint64Var(&to, "to", 0, "the later `event` (default the latest)")
	return cmd
}

func (a *app) changes(ctx context.Context, id string, from, to uint64) ([]change, error) {
	after, err := a.workspace(ctx, id, to)
	if err == nil && from == 0 {
		job, showErr := a.client.Job(ctx, id)
		from, err = job.Seq, showErr
	}
	if err != nil {
		return nil, err
	}
	before, err := a.workspace(ctx, id, from)
	if err != nil {
		return nil, err
	}
	changes := []change{}
	for _, c := range workspace.Diff(before.Tree, after.Tree) {
		patch, err := workspace.Patch(ctx, before.Tree, after.Tree, c)
		if err != nil {
			return nil, err
		}
		changes = append(changes, change{c, patch})
	}
	return changes, nil
}
