// Package modelloop runs the jobs that have a model: the tool loop, and the
// reflection that proposes lessons.
//
// All that a loop knows is its trajectory and a small memo, and each entry is
// recorded, with the files that it changed, before anything is done about it.
// What to do next is a function of the latest entries, so any worker can go on
// from any of them. A recorded reply is never asked for again; a tool whose
// result was not recorded runs again, on the files as they were before it.
package modelloop

import (
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/worker"
)

// Register makes w run models' jobs. It must run steps already.
func Register(w *worker.Worker, settings Settings, providers []extension.ModelProvider) error {
	if err := settings.validate(); err != nil {
		return err
	}
	w.Drive(api.KindModel, func(ctx context.Context, job *worker.Driver) (any, error) {
		model, err := settings.open(job.Record().Model, providers)
		if err != nil {
			return nil, worker.Final(err)
		}
		l := &loop{job: job, model: model, webSearch: settings.WebSearch, content: load.NewReader(job.Client().Store())}
		return l.run(ctx)
	})
	w.Drive(api.KindDream, func(ctx context.Context, job *worker.Driver) (any, error) {
		return dream(ctx, job, settings, providers)
	})
	return nil
}

// maxStrikes is how many turns in a row may get nowhere.
const maxStrikes = 5

// loop is one claim on a model's job.
type loop struct {
	job       *worker.Driver
	model     *model
	webSearch string
	content   *load.Reader

	memo     memo
	links    []api.Link          // from the task, or from the latest summary
	messages []extension.Message // those of links that have been in a prompt
	setting  *setting
	cleared  bool  // the leader has allowed the next call of the model
	verdict  error // to fail the job with, as the next entry is recorded
}

// memo is what a loop keeps besides its trajectory.
type memo struct {
	Viewed  []string `json:"viewed,omitempty"` // skills
	Unread  bool     `json:"unread,omitempty"` // the job has inputs, and no call that could read them has succeeded
	Tried   bool     `json:"tried,omitempty"`  // the model has made a call
	Acted   bool     `json:"acted,omitempty"`  // one has succeeded, or at least ran a command
	Strikes int      `json:"strikes,omitempty"`
	Rounds  int      `json:"rounds,omitempty"` // of failed checks
	Recent  []uint32 `json:"recent,omitempty"` // hashes of the latest distinct calls, with their results
}

// learn reports whether a call and its result are news. A model that is stuck
// often goes round several calls, so more than the latest are remembered.
func (m *memo) learn(call api.ToolCall, result string) bool {
	const remembered = 12
	hash := crc32.ChecksumIEEE([]byte(call.Tool + call.Args + result))
	if slices.Contains(m.Recent, hash) {
		return false
	}
	m.Recent = append(m.Recent[max(0, len(m.Recent)+1-remembered):], hash)
	return true
}

func (l *loop) run(ctx context.Context) (any, error) {
	if err := l.resume(ctx); err != nil {
		return nil, err
	}
	for {
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		if done, err := l.step(ctx); err != nil {
			return nil, err
		} else if done {
			return l.conclusion()
		}
	}
}

func (l *loop) resume(ctx context.Context) error {
	if _, err := l.job.Resume(ctx, &l.memo); err != nil {
		return err
	}
	if _, err := l.job.Workspace(ctx); err != nil {
		return err
	}
	err := api.Trajectory(ctx, l.job.Client().Store(), l.job.Record().Talk.Head, func(link api.Link) bool {
		l.links = append(l.links, link)
		return link.Kind != api.SummaryEntry
	})
	if slices.Reverse(l.links); err != nil {
		return err
	}
	return l.job.Report(api.TurnReport{}) // for the grants of a turn that is under way
}

// step adds one entry, or reports that the job is done.
func (l *loop) step(ctx context.Context) (done bool, err error) {
	if len(l.links) == 0 {
		return false, l.begin(ctx)
	}
	if call, ok := l.pendingCall(); ok {
		return false, l.answer(ctx, call)
	}
	if text, ok, err := l.job.Message(ctx); err != nil {
		return false, err
	} else if ok {
		return false, l.say(api.MessageEntry, text)
	}
	switch last := l.links[len(l.links)-1]; {
	case last.Kind == api.ReplyEntry && last.Failed:
		return false, l.say(api.NoteEntry, tryAgain)
	case last.Kind == api.ReplyEntry:
		l.strike("it replied without calling a tool")
		return false, l.say(api.NoteEntry, callFinish)
	case concludes(last) && last.Kind != api.CheckEntry && len(l.job.Record().Charter.Gates) > 0:
		return false, l.check(ctx)
	case concludes(last):
		return true, nil
	}
	return false, l.ask(ctx)
}

// lastReply returns the index of the model's latest reply, or -1.
func (l *loop) lastReply() int {
	for i, link := range slices.Backward(l.links) {
		if link.Kind == api.ReplyEntry {
			return i
		}
	}
	return -1
}

// pendingCall returns the first call of the latest reply that has no result.
func (l *loop) pendingCall() (api.ToolCall, bool) {
	i := l.lastReply()
	if answered := len(l.links) - 1 - i; i >= 0 && answered < len(l.links[i].Calls) {
		return l.links[i].Calls[answered], true
	}
	return api.ToolCall{}, false
}

func (l *loop) say(kind api.EntryKind, text string) error {
	return l.add(worker.Addition{Link: api.Link{Entry: api.Entry{Kind: kind, Text: text}}})
}

// add records an entry. If the model is to be called next, it asks leave in the
// same breath.
func (l *loop) add(a worker.Addition) error {
	a.Text = strings.ToValidUTF8(a.Text, "\uFFFD") // as it will be when it is read back
	if a.Kind == api.SummaryEntry {
		l.links, l.messages = nil, nil
	}
	l.links = append(l.links, a.Link)
	_, pending := l.pendingCall()
	a.State, a.Next, a.Fail = l.memo, !pending && !concludes(a.Link), problem.From(l.verdict)
	l.cleared = a.Next
	return l.job.Add(&a)
}

// strike counts a turn that got nowhere. A retry by hand gets a fresh count.
func (l *loop) strike(why string) {
	if l.memo.Strikes++; l.memo.Strikes >= maxStrikes {
		l.memo.Strikes = 0
		l.verdict = problem.New(problem.Failed, "the model %s got nowhere %d times in a row; the last time, %s", l.model.name, maxStrikes, why).
			WithHint("`kraal job logs` shows what it wrote; it may be too weak to use tools")
	}
}
