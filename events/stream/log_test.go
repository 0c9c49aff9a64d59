package stream_test

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/internal/problem"
)

type note struct{ Text string }
type tick struct{}

func (*note) EventType() string { return "note.added" }
func (*tick) EventType() string { return "clock.ticked" }

var schema = events.NewSchema(map[events.Family][]events.Payload{"note": {&note{}}, "clock": {&tick{}}})

// frames packs decisions into the frames of a new log, the empty first one too.
func frames(leader string, decisions ...[]events.Payload) (all []*events.Frame) {
	framer, seq := events.NewFramer(schema, events.Head{}, leader), uint64(0)
	for _, payloads := range decisions {
		var decision []events.Event
		for _, p := range payloads {
			seq++
			decision = append(decision, events.Event{Seq: seq, Type: p.EventType(), Data: p})
		}
		must(0, framer.Add(decision))
	}
	for {
		f, _, err := framer.Next()
		if must(f, err) == nil {
			return all
		}
		all = append(all, f)
	}
}

func one(p events.Payload) []events.Payload { return []events.Payload{p} }

func written(t *testing.T, all []*events.Frame) *stream.Log {
	log := stream.NewLog(streamtest.JetStream(t), schema)
	for _, f := range all {
		must(0, log.Append(t.Context(), f))
	}
	return log
}

func replay(t *testing.T, log *stream.Log) (lines []string, head events.Head, err error) {
	head, err = log.Replay(t.Context(), head, must(log.End(t.Context())), func(f *events.Frame, _ events.Head) error {
		lines = append(lines, strings.Fields(string(f.Body))...)
		return nil
	})
	return lines, head, err
}

// treeHash is the definition in section 2.1 of RFC 6962.
func treeHash(leaves []string) [32]byte {
	if len(leaves) == 1 {
		return sha256.Sum256([]byte("\x00" + leaves[0]))
	}
	k := 1
	for 2*k < len(leaves) {
		k *= 2
	}
	left, right := treeHash(leaves[:k]), treeHash(leaves[k:])
	return sha256.Sum256(slices.Concat([]byte{1}, left[:], right[:]))
}

func TestFramesAreCutByFamilyAndSizeButNeverInsideADecision(t *testing.T) {
	big := &note{strings.Repeat("x", 100<<10)}
	all := frames("a", one(&note{}), one(&note{}), one(&tick{}), one(big), one(big), []events.Payload{big, big, big}, one(&note{}))
	var sizes []int
	for _, f := range all {
		sizes = append(sizes, len(f.Events))
	}
	if want := []int{0, 2, 1, 2, 3, 1}; !slices.Equal(sizes, want) {
		t.Errorf("events per frame: %v, want %v", sizes, want)
	}
	lines, head, err := replay(t, written(t, all))
	if root := treeHash(lines); err != nil || head.Events != 9 || head.Root != hex.EncodeToString(root[:]) {
		t.Errorf("replay ended at %+v with %v; the root should be %x", head, err, root)
	}
}

func TestADecisionTooLargeForAMessageIsRefused(t *testing.T) {
	err := events.NewFramer(schema, events.Head{}, "a").Add([]events.Event{{Type: "note.added", Data: &note{strings.Repeat("x", 1<<20)}}})
	if !problem.Is(err, problem.TooLarge) {
		t.Fatalf("got %v", err)
	}
}

func TestAResentFrameSucceedsAndARivalIsDeposed(t *testing.T) {
	ours := frames("a", one(&note{"ours"}))
	log := written(t, ours)
	for i, rival := range frames("b", one(&note{"ours"})) {
		if err := log.Append(t.Context(), ours[i]); err != nil {
			t.Errorf("resending frame %d: %v", i+1, err)
		}
		if err := log.Append(t.Context(), rival); !errors.Is(err, stream.ErrDeposed) {
			t.Errorf("a rival's frame %d: %v", i+1, err)
		}
	}
	if end := must(log.End(t.Context())); end != 2 {
		t.Errorf("the log has %d frames", end)
	}
}

func TestReplayStopsAtDamage(t *testing.T) {
	for want, damage := range map[string]func(*events.Frame){
		"do not match the recorded Merkle root":    func(f *events.Frame) { f.Root = strings.Repeat("0", 64) },
		"event 3 is not the one that was recorded": func(f *events.Frame) { f.Body = []byte(strings.Replace(string(f.Body), "true", "fake", 1)) },
		"starts at event 4, not 3":                 func(f *events.Frame) { f.First++ },
		"links to frame 0, not 2":                  func(f *events.Frame) { f.Prev = 0 },
		"written in epoch 2, not 1":                func(f *events.Frame) { f.Epoch++ },
	} {
		all := frames("a", one(&note{}), one(&tick{}), one(&note{"true"}))
		damage(all[3])
		_, head, err := replay(t, written(t, all))
		if !problem.Is(err, problem.Damaged) || !strings.Contains(err.Error(), "frame 4: ") || !strings.Contains(err.Error(), want) || head.Frame != 3 {
			t.Errorf("want %q after frame 3; got %v after frame %d", want, err, head.Frame)
		}
	}
}

func TestFollowingAFamilySeesItsOldAndNewFramesOnly(t *testing.T) {
	all := frames("a", one(&note{"old"}), one(&tick{}), one(&note{"new"}))
	log := written(t, all[:2])
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var seen []string
	err := log.FollowFamily(ctx, "note", func(f *events.Frame) error {
		if seen = append(seen, f.Events[0].Data.(*note).Text); len(seen) == 2 {
			stop()
			return nil
		}
		return errors.Join(log.Append(ctx, all[2]), log.Append(ctx, all[3]))
	})
	if !errors.Is(err, context.Canceled) || !slices.Equal(seen, []string{"old", "new"}) {
		t.Fatalf("saw %q, then %v", seen, err)
	}
}

func TestReplayDoesNotWaitForALostLastFrame(t *testing.T) {
	js, ctx := streamtest.JetStream(t), t.Context()
	must(0, js.DeleteStream(ctx, stream.LogStream))
	stored := must(js.CreateStream(ctx, jetstream.StreamConfig{Name: stream.LogStream, Subjects: []string{stream.LogSubjects}}))
	log := stream.NewLog(js, schema)
	for _, f := range frames("a", one(&note{}), one(&tick{})) {
		must(0, log.Append(ctx, f))
	}
	must(0, stored.DeleteMsg(ctx, 3))
	if _, head, err := replay(t, log); !problem.Is(err, problem.Damaged) || !strings.Contains(err.Error(), "frame 3") || head.Frame != 2 {
		t.Errorf("got %v after frame %d", err, head.Frame)
	}
}

// JetStream deletes the consumer of a reader that pauses for a few seconds.
func TestReplayOutlivesItsConsumer(t *testing.T) {
	t.Parallel()
	js, ctx := streamtest.JetStream(t), t.Context()
	log, all := stream.NewLog(js, schema), frames("a", slices.Repeat([][]events.Payload{one(&note{strings.Repeat("x", 500<<10)})}, 40)...)
	for _, f := range all {
		must(0, log.Append(ctx, f))
	}
	head, err := log.Replay(ctx, events.Head{}, uint64(len(all)), func(f *events.Frame, _ events.Head) error {
		if f.Number == 1 {
			stored := must(js.Stream(ctx, stream.LogStream))
			for name := range stored.ConsumerNames(ctx).Name() {
				must(0, stored.DeleteConsumer(ctx, name))
			}
		}
		return nil
	})
	if err != nil || head.Events != 40 {
		t.Errorf("got %v after event %d", err, head.Events)
	}
}
