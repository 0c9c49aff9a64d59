package audit

import (
	"context"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
)

// Verdict is the outcome of Verify. If it is not OK, Events and Root are those
// of the part of the log that passed.
type Verdict struct {
	OK     bool       `json:"ok"`
	Events uint64     `json:"events"`
	Root   string     `json:"root"`
	Error  *api.Error `json:"error,omitempty"`
}

// Verify replays the log from its first event. It checks the numbering and the
// Merkle roots, that each event was legal where it stands, and that the replay
// ends in the state that the server has. An error means that it could not tell.
func Verify(ctx context.Context, client *orchestrator.Client) (Verdict, error) {
	server, err := orchestrator.Call(ctx, client, api.ShowState, api.None{})
	if err != nil {
		return Verdict{}, err
	}
	state, err := core.NewState(core.Snapshot{}, noPast{})
	if err != nil {
		return Verdict{}, err
	}
	head, err := client.Log().Replay(ctx, events.Head{}, server.Frame, func(f *events.Frame, _ events.Head) error {
		for _, e := range f.Events {
			if err := state.Apply(e, func(*api.Record) {}); err != nil {
				return err
			}
		}
		return nil
	})
	if err == nil {
		err = compare(state, head, server)
	}
	if err != nil && !problem.Is(err, problem.Damaged) {
		return Verdict{}, err
	}
	return Verdict{OK: err == nil, Events: head.Events, Root: head.Root, Error: problem.From(err)}, nil
}

func compare(state *core.State, head events.Head, server api.State) error {
	snapshot, err := state.Snapshot()
	if err != nil {
		return err
	}
	digest, err := snapshot.Digest()
	if err == nil && (digest != server.Digest || head.Root != server.Root) {
		return problem.New(problem.Damaged, "the server's state after event %d is not what the log adds up to", head.Events).
			WithHint("run `kraal shutdown` and delete index.db in the data folder; it is rebuilt from the log")
	}
	return err
}

// noPast is the past of a state that forgets nothing.
type noPast struct{}

func (noPast) Job(string) (*api.Record, error)              { return nil, nil }
func (noPast) JobByKey(string, string) (*api.Record, error) { return nil, nil }
