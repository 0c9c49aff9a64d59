package modelloop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"path"
	"path/filepath"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/worker"
	"github.com/kraal/kraal/workspace"
)

const aboutDelegate = "Give tasks to helpers that work at the same time, and wait for their answers. Each has a copy of the workspace and " +
	"knows nothing of this conversation, so say all that it needs. What they write comes back under delegated/."

type delegateArgs struct {
	Tasks []string `json:"tasks"`
}

// delegate runs twice for one call: to start the children, which ends the claim,
// and under a later claim to gather what they did.
func (l *loop) delegate(ctx context.Context, args delegateArgs) (result, error) {
	folder, err := l.job.Workspace(ctx)
	if err != nil {
		return result{}, err
	}
	if children := l.job.Returned(); len(children) > 0 {
		return l.gather(ctx, folder, children)
	}
	if len(args.Tasks) == 0 || len(args.Tasks) > api.MaxChildren {
		return refusal(fmt.Errorf("give from 1 to %d tasks", api.MaxChildren)), nil
	}
	// Each child needs a whole turn. With none left, the leader parks the job.
	talk := l.job.Record().Talk
	if left := talk.Budget.Turns - talk.Usage.Turns; 0 < left && left < len(args.Tasks) {
		return refusal(fmt.Errorf("the job's budget of turns leaves %d, too few for %d tasks", left, len(args.Tasks))), nil
	}
	store, delegation := l.job.Client().Store(), &api.Delegation{}
	for i, task := range args.Tasks {
		if strings.TrimSpace(task) == "" || len(task) > api.MaxText || strings.ContainsRune(task, 0) {
			return refusal(fmt.Errorf("task %d is empty, holds a NUL byte or is too long", i+1)), nil
		}
		kept, err := events.Keep(ctx, store, task)
		if err != nil {
			return result{}, err
		}
		delegation.Children = append(delegation.Children, api.Child{ID: api.NewID(), Task: kept})
	}
	files := workspace.NewBuilder()
	if err = files.AddFS(folder.Root().FS(), ".", nil); err == nil {
		delegation.Files, err = files.Upload(ctx, store)
	}
	if err != nil {
		return orRefusal(ctx, err)
	}
	return result{}, cmp.Or(l.job.Report(api.TurnReport{Delegate: delegation}), worker.ErrRevoked)
}

func (l *loop) gather(ctx context.Context, folder *workspace.Folder, children []*api.Record) (result, error) {
	r := result{Wrote: true}
	for i, child := range children {
		r.Text += fmt.Sprintf("## Task %d: job %s %s\n\n", i+1, api.ShortID(child.ID), child.Status.Phrase())
		if r.Failed = r.Failed || child.Status != api.Succeeded; child.Error != nil {
			r.Text += child.Error.Message + "\n"
		}
		if child.Erased {
			continue
		}
		var answer string
		data, err := child.Result.Load(ctx, l.job.Client().Store())
		if err != nil {
			return r, err
		} else if json.Unmarshal(data, &answer) == nil {
			r.Text += answer + "\n"
		}
		if err := l.takeFiles(ctx, folder, child, &r); err != nil {
			refused, err := orRefusal(ctx, err)
			if r.Text += refused.Text + "\n"; err != nil {
				return r, err
			}
		}
		r.Text += "\n"
	}
	return r, nil
}

// takeFiles copies in what a child wrote. The pages that it fetched are its
// parent's sources too, under the digests that they had then.
func (l *loop) takeFiles(ctx context.Context, folder *workspace.Folder, child *api.Record, r *result) error {
	tree, err := workspace.Load(ctx, l.job.Client().Store(), api.Packs(child.Checkpoints)...)
	if err != nil || len(tree.Artifacts()) == 0 {
		return err
	}
	dir := path.Join("delegated", api.ShortID(child.ID))
	if err := folder.MkdirAll(dir); err != nil {
		return err
	}
	if err := tree.Checkout(ctx, filepath.Join(folder.Path(), dir), func(e workspace.Entry) bool { return e.Artifact }); err != nil {
		return err
	}
	r.Text += fmt.Sprintf("[its files are in %s/]\n", dir)
	sources, err := l.fetched(ctx, child)
	for _, source := range sources {
		source.Path = path.Join(dir, source.Path)
		r.Sources = append(r.Sources, source)
	}
	return err
}
