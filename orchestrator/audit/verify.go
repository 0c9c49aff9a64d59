package audit

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
)

// Verdict is the outcome of Verify or VerifyBundle.
type Verdict struct {
	OK bool `json:"ok"`
	// Events and Root are those of the frames that passed. For a bundle they are
	// how many events it holds, and the root that proves them.
	Events  uint64   `json:"events"`
	Root    string   `json:"root"`
	Seals   int      `json:"seals,omitempty"` // how many the log agrees with
	Job     string   `json:"job,omitempty"`   // a bundle's
	Content *Content `json:"content,omitempty"`

	Error *api.Error `json:"error,omitempty"`
	// BadEvent is the first that cannot be trusted, if the fault lies in events.
	BadEvent uint64 `json:"bad_event,omitempty"`
}

// Conclude returns v as err leaves it. Damage is a verdict; any other error
// means that there is none.
func (v Verdict) Conclude(err error) (Verdict, error) {
	if err != nil && !problem.Is(err, problem.Damaged) {
		return Verdict{}, err
	}
	v.OK, v.Error = err == nil, problem.From(err)
	if fault, ok := errors.AsType[*events.Fault](err); ok {
		v.BadEvent = cmp.Or(fault.Seq, v.Events+1)
	}
	return v, nil
}

// Option adds to what Verify does.
type Option func(*verifier)

// Against requires the log to begin with the events that each seal covers.
func Against(seals ...events.Seal) Option {
	return func(v *verifier) { v.seals = append(v.seals, seals...) }
}

// WithContent reads all the content that events name and that is not erased.
func WithContent() Option { return func(v *verifier) { v.Content = &Content{} } }

// WithProgress reports how far Verify has come.
func WithProgress(p Progress) Option { return func(v *verifier) { v.progress = p } }

type verifier struct {
	Verdict
	progress Progress
	seals    []events.Seal // by size; the first Seals of them have passed
}

// Verify replays the log from its first event. It checks the numbering and the
// Merkle roots, that each event was legal where it stands, that each skill was
// enabled where it was used, and that the replay ends in the state that the
// server has. An error means that it could not tell.
func Verify(ctx context.Context, client *orchestrator.Client, options ...Option) (Verdict, error) {
	return judged(client.Log(), options, func(v *verifier, j judge) error { return v.verify(ctx, client, j) })
}

// VerifyLog is Verify for a log that has no server, and so no state to compare with.
func VerifyLog(ctx context.Context, log *stream.Log, options ...Option) (Verdict, error) {
	return judged(log, options, func(v *verifier, j judge) error {
		if err := j.run(ctx, present, j.step, v.passed); err != nil {
			return err
		} else if err := v.checkUncut(j.head); err != nil || v.Content == nil {
			return err
		}
		return v.Content.check(ctx, j)
	})
}

// judged returns the verdict on what verify does with a new replay.
func judged(log *stream.Log, options []Option, verify func(*verifier, judge) error) (Verdict, error) {
	v := &verifier{}
	for _, option := range options {
		option(v)
	}
	slices.SortFunc(v.seals, func(a, b events.Seal) int { return cmp.Compare(a.Events, b.Events) })
	r, err := newReplay(log, v.progress)
	if err != nil {
		return Verdict{}, err
	}
	defer r.close()
	j := judge{replay: r, usesIn: events.Finder[api.SkillUse](log.Schema())}
	if v.Content != nil {
		j.releases = sweep.Releases{}
	}
	err = verify(v, j)
	v.Events, v.Root = r.head.Events, r.head.Root
	return v.Conclude(err)
}

func (v *verifier) verify(ctx context.Context, client *orchestrator.Client, j judge) error {
	// The server reads its whole index for the digest, so the replay goes ahead to
	// a head that is no later than the digest's.
	early, err := orchestrator.Call(ctx, client, api.ShowHead, api.None{})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	digest := sync.OnceValues(func() (api.Digest, error) { return orchestrator.Call(ctx, client, api.ShowDigest, api.None{}) })
	go digest() //nolint:errcheck // the call below has its result
	if err := v.replayTo(ctx, j, early.Frame); err != nil {
		return err
	}
	server, err := digest()
	if err == nil {
		err = v.replayTo(ctx, j, server.Frame)
	}
	if err != nil {
		return err
	}
	if err := v.checkUncut(j.head); err != nil {
		return err
	}
	if err := j.compare(server); err != nil {
		return err
	}
	if err := j.rest(ctx, client); err != nil || v.Content == nil {
		return err
	}
	return v.Content.check(ctx, j)
}

// rest judges the frames after the server's digest. They are its own only if it
// reaches them, which it does a moment after JetStream has stored them.
func (j judge) rest(ctx context.Context, client *orchestrator.Client) error {
	if err := j.run(ctx, present, j.step, nil); err != nil {
		return err
	}
	for pause := time.Millisecond; ; pause *= 2 {
		server, err := orchestrator.Call(ctx, client, api.ShowHead, api.None{})
		if err != nil || server.Frame >= j.head.Frame {
			return err
		} else if pause > time.Second {
			return events.Damage(server.Frame+1, server.Events+1, "the server did not write it, nor event %d", server.Events+1)
		}
		time.Sleep(pause)
	}
}

// replayTo goes on to a frame that the server has seen.
func (v *verifier) replayTo(ctx context.Context, j judge, frame uint64) error {
	end, err := j.log.End(ctx)
	if err == nil {
		err = j.run(ctx, min(end, frame), j.step, v.passed)
	}
	if err == nil && end < frame {
		return events.Damage(end+1, j.head.Events+1, "it is missing, though the server has seen %d frames", frame)
	}
	return err
}

// passed checks the seals that head has reached. Seals are made between frames.
func (v *verifier) passed(head events.Head) error {
	for ; v.Seals < len(v.seals) && v.seals[v.Seals].Events <= head.Events; v.Seals++ {
		if seal := v.seals[v.Seals]; seal.Events != head.Events || seal.Root != head.Root {
			first := uint64(1)
			if v.Seals > 0 {
				first = min(v.seals[v.Seals-1].Events+1, seal.Events)
			}
			return &events.Fault{Seq: first, Err: problem.New(problem.Damaged,
				"the log has been rewritten: events %d to %d are not those that were sealed on %s", first, seal.Events, seal.Time.Format(time.RFC3339)).
				WithHint("earlier seals narrow it down; compare the log with a backup")}
		}
	}
	return nil
}

// checkUncut refuses a last head that has not passed every seal.
func (v *verifier) checkUncut(last events.Head) error {
	if v.Seals == len(v.seals) {
		return nil
	}
	seal := v.seals[v.Seals]
	return &events.Fault{Seq: last.Events + 1, Err: problem.New(problem.Damaged,
		"the log has been cut: it ends at event %d, and the seal of %s covers %d", last.Events, seal.Time.Format(time.RFC3339), seal.Events).
		WithHint("look for the rest in a later backup")}
}

func (r *replay) compare(server api.Digest) error {
	if err := r.settle(); err != nil {
		return err
	}
	snapshot, err := r.Snapshot()
	if err != nil {
		return err
	}
	live, err := snapshot.Digest()
	var part string
	switch {
	case err != nil:
		return err
	case server.Root != r.head.Root:
		return problem.New(problem.Damaged, "the server's state was made from other events than the log's first %d", r.head.Events).
			WithHint("the log has been rewritten; check it against a seal, and compare it with a backup")
	case server.Live != live:
		part = "library, schedules or unfinished jobs"
	case server.Finished != r.archive.Tally().String():
		part = "finished jobs"
	default:
		return nil
	}
	return problem.New(problem.Damaged, "after event %d the server's %s are not what the log adds up to", r.head.Events, part).
		WithHint("verify with the server's own version of Kraal; if this stays, stop the server and delete its index.db, which is rebuilt from the log")
}
