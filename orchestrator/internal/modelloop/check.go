package modelloop

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/worker"
	"github.com/kraal/kraal/workspace"
)

// maxRounds is how often the checks may fail before the job does.
const maxRounds = 5

// check runs the template's checks, and gives the model the findings of the
// first that fails. A check's script comes from the library, and its stdin lists
// the job's sources and its own files from the log, so the model can change neither.
func (l *loop) check(ctx context.Context) error {
	sources, err := l.sources(ctx)
	if err != nil {
		return err
	}
	own, err := workspace.Load(ctx, l.job.Client().Store(), api.Packs(l.job.Record().Checkpoints)...)
	if err != nil {
		return err
	}
	written := []string{}
	for _, entry := range own.Artifacts() {
		written = append(written, entry.Path)
	}
	evidence, err := json.Marshal(map[string]any{"sources": sources, "written": written})
	if err != nil {
		return err
	}
	all := result{Link: api.Link{Entry: api.Entry{Kind: api.CheckEntry}}}
	for _, gate := range l.job.Record().Charter.Gates {
		r, err := l.runGate(ctx, gate, string(evidence))
		if err != nil {
			return err
		}
		all.Text, all.Receipt, all.Wrote, all.Aside = all.Text+r.Text, r.Receipt, all.Wrote || r.Wrote, append(all.Aside, r.Aside...)
		if all.Failed = r.Failed; !r.Failed {
			continue
		}
		all.Text = "The job cannot end, because a check fails. Put this right, then call finish again.\n\n" + r.Text
		if l.memo.Rounds++; l.memo.Rounds >= maxRounds {
			l.memo.Rounds = 0
			l.verdict = problem.New(problem.Failed, "the model %s ended %d times without passing the check %s", l.model.name, maxRounds, gate.Skill).
				WithHint("`kraal job logs` shows the findings; try a stronger model")
		}
		break
	}
	return l.addResult(ctx, all)
}

func (l *loop) runGate(ctx context.Context, gate api.Step, evidence string) (result, error) {
	command := worker.Command{Step: gate, Grantee: gate.Skill}
	command.Stdin = cmp.Or(gate.Stdin, evidence)
	for _, name := range gate.SkillNames() {
		version, err := l.admitted(ctx, name)
		if err != nil && ctx.Err() == nil {
			// The model is told, so that it goes on with a new turn and a new admission.
			if _, barred := l.admit(ctx, name); barred != nil {
				l.verdict = fmt.Errorf("a check cannot run: %w", barred)
			}
			return refusal(err), nil
		} else if err != nil {
			return result{}, err
		}
		command.Skills = append(command.Skills, version)
	}
	return l.execute(ctx, command)
}

// inputs lists the files that the job was given, as they were then.
func (l *loop) inputs(ctx context.Context) (sources []api.Source, err error) {
	given := slices.DeleteFunc(l.job.Record().Workspace(), func(layer api.Layer) bool {
		return layer.Source != api.InputsLayer && !strings.HasPrefix(layer.Source, api.HandoverLayer)
	})
	tree, err := workspace.Load(ctx, l.job.Client().Store(), api.Packs(given)...)
	if err != nil {
		return nil, err
	}
	for _, entry := range tree.Entries() {
		if entry.Kind == workspace.File {
			sources = append(sources, api.Source{Path: entry.Path, SHA256: entry.SHA256})
		}
	}
	return sources, nil
}

// fetched lists the pages that came into a job's workspace.
func (l *loop) fetched(ctx context.Context, job *api.Record) (sources []api.Source, err error) {
	err = api.Trajectory(ctx, l.job.Client().Store(), job.Talk.Head, func(link api.Link) bool {
		sources = append(sources, link.Sources...)
		return true
	})
	return sources, err
}

func (l *loop) sources(ctx context.Context) ([]api.Source, error) {
	inputs, err := l.inputs(ctx)
	if err != nil {
		return nil, err
	}
	fetched, err := l.fetched(ctx, l.job.Record())
	return append(append([]api.Source{}, inputs...), fetched...), err
}
