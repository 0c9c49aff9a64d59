package index

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func open(t testing.TB, path string, rebuild Rebuild) *Index {
	x, _, _, err := Open(path, rebuild)
	must(0, err)
	t.Cleanup(func() { _ = x.Close() })
	return x
}

// batches makes a history in which each frame creates size jobs and ends those
// of the frame before.
func batches(frames, size int) (all []Batch) {
	var seq uint64
	var earlier []Changed
	for frame := uint64(1); frame <= uint64(frames); frame++ {
		b := Batch{Ledger: json.RawMessage("{}")}
		for _, job := range earlier {
			ended := *job.Record
			seq, ended.Status, ended.FinishedAt = seq+1, api.Succeeded, time.Now().UTC()
			b.Jobs = append(b.Jobs, Changed{&ended, []uint64{frame}})
			b.Notices = append(b.Notices, Notice{job.Agent, seq, job.ID, ended.Status})
		}
		earlier = nil
		for i := range size {
			seq++
			spec := &api.Spec{Agent: []string{"ann", "bob"}[i%2], Kind: "task"}
			if i == 0 {
				spec.Key = fmt.Sprint("key", frame)
			}
			earlier = append(earlier, Changed{&api.Record{ID: api.NewID(), Spec: spec, Status: api.Queued, Seq: seq, CreatedAt: time.Now().UTC()}, []uint64{frame}})
		}
		b.Jobs, b.Head = append(b.Jobs, earlier...), events.Head{Frame: frame, Events: seq}
		all = append(all, b)
	}
	return all
}

func fill(x *Index, all []Batch) error {
	for _, b := range all {
		if err := x.Write(b); err != nil {
			return err
		}
	}
	return nil
}

func TestATableIsASortedMap(t *testing.T) {
	t.Parallel()
	if flag.Lookup("rapid.seed").Value.String() == "0" {
		must(0, flag.Set("rapid.seed", "1"))
	}
	f := must(openFile(filepath.Join(t.TempDir(), "table"), false))
	defer f.db.Close()
	model, keys := map[string]string{}, rapid.StringMatching("[ab]{1,6}")
	rapid.Check(t, func(t *rapid.T) {
		var changes []change
		for key, size := range rapid.MapOf(keys, rapid.IntRange(-blockSize*3/2, blockSize*3/2)).Draw(t, "changes") {
			value := strings.Repeat("x", max(0, size))
			if model[key] = value; size < 0 {
				delete(model, key)
			}
			changes = append(changes, change{[]byte(key), []byte(value), size < 0})
		}
		must(0, f.update(func(tb *table) error { return tb.apply(changes) }))
		probe := keys.Draw(t, "probe")
		var up, down []string
		gather := func(into *[]string) visitor {
			return func(key, _ []byte) (bool, error) { *into = append(*into, probe[:1]+string(key)); return true, nil }
		}
		must(0, f.view(func(tb *table) error {
			want, held := model[probe]
			if got := must(tb.get([]byte(probe))); string(got) != want || (got != nil) != held {
				t.Errorf("%s has %q", probe, got)
			}
			must(0, tb.ascend([]byte(probe[:1]), []byte(probe[1:]), gather(&up)))
			return tb.descend([]byte(probe[:1]), []byte(probe[1:]), gather(&down))
		}))
		slices.Reverse(down)
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key string) bool { return key[0] != probe[0] })
		if at, _ := slices.BinarySearch(want, probe); !slices.Equal(down, want[:at]) || !slices.Equal(up, want[at:]) {
			t.Errorf("up %v, down %v; want %v", up, down, want)
		}
	})
}

func TestSuffixesAcrossSegments(t *testing.T) {
	t.Parallel()
	x, all := open(t, filepath.Join(t.TempDir(), "index"), nil), batches(7, segmentSize/3+1)
	must(0, fill(x, all))
	if at := x.place.Load(); at.Segments != 2 || at.Recent == 0 {
		t.Fatalf("the ids are in %+v", at.suffixes)
	}
	agents := map[string]string{}
	for _, b := range all {
		for _, job := range b.Jobs {
			agents[job.ID] = job.Agent
		}
	}
	for _, b := range all {
		id := b.Jobs[len(b.Jobs)-1].ID
		for _, suffix := range []string{id[34:], id[33:], id[28:], id[20:], "x" + id[34:], "-"} {
			for _, agent := range []string{"", "ann", "nobody"} {
				var want []string
				for id, owner := range agents {
					if strings.HasSuffix(id, suffix) && (agent == "" || agent == owner) {
						want = append(want, id)
					}
				}
				got := must(x.Suffixed(agent, suffix, len(agents)))
				if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) || len(must(x.Suffixed(agent, suffix, 2))) != min(2, len(want)) {
					t.Errorf("%d of %q's jobs end in %s, not %d", len(want), agent, suffix, len(got))
				}
			}
		}
	}
}

// answers asks an index all that it can be asked.
func answers(x *Index, all []Batch) string {
	var said []any
	for _, tag := range []Tag{All, AgentTag("ann"), StatusTag(api.Queued), StatusTag(api.Succeeded)} {
		must(0, x.Walk(tag, "", func(job *api.Record) bool { said = append(said, job.ID, job.Status); return true }))
	}
	for i, b := range all {
		id := b.Jobs[len(b.Jobs)-1].ID
		said = append(said, must(x.Job(id)), must(x.Trail(id)), must(x.JobByKey("ann", fmt.Sprint("key", i))), must(x.Suffixed("", api.ShortID(id), 5)))
	}
	tally, frame, err := x.Tally(func() {})
	return string(must(json.Marshal(append(said, must(tally, err), frame, must(x.Notices("bob", 0, 1000))))))
}

func TestDamageAtRunTimeIsHealed(t *testing.T) {
	t.Parallel()
	all := batches(4, 25)
	sound := open(t, filepath.Join(t.TempDir(), "index"), nil)
	must(0, fill(sound, all[:3]))
	before, image := answers(sound, all), must(os.ReadFile(sound.path))
	must(0, fill(sound, all[3:]))
	after := answers(sound, all)

	page, random, rebuilds := int64(os.Getpagesize()), rand.New(rand.NewPCG(1, 2)), 0
	image = image[:(int64(len(bytes.TrimRight(image, "\x00")))/page+1)*page]
	try := func(what string, writeFirst bool, damage func(*os.File) (int, error)) {
		path := filepath.Join(t.TempDir(), "index")
		must(0, os.WriteFile(path, image, 0o600))
		x := open(t, path, func(empty *Index, head events.Head, _ error) error {
			rebuilds++
			empty.file.Load().db.NoSync = true
			return fill(empty, all[:head.Frame])
		})
		x.file.Load().db.NoSync = true
		file := must(os.OpenFile(path, os.O_RDWR, 0))
		must(damage(file))
		must(0, file.Close())
		if !writeFirst && answers(x, all) != before {
			t.Errorf("%s gave a wrong answer", what)
		}
		if must(0, fill(x, all[3:])); answers(x, all) != after {
			t.Errorf("%s gave a wrong answer after a write", what)
		}
		must(0, x.Close())
	}
	for _, writeFirst := range []bool{false, true} {
		try("an emptied file", writeFirst, func(f *os.File) (int, error) { return 0, f.Truncate(0) })
		try("a zeroed file", writeFirst, func(f *os.File) (int, error) { return f.Write(make([]byte, len(image))) })
		for at := int64(0); at < int64(len(image)); at += page {
			try(fmt.Sprint("zeroing page ", at/page), writeFirst, func(f *os.File) (int, error) { return f.WriteAt(make([]byte, page), at) })
			// What bbolt alone would answer by running out of stack or memory.
			vast := binary.NativeEndian.AppendUint32(nil, 1<<31-1)
			try(fmt.Sprint("a vast overflow of page ", at/page), writeFirst, func(f *os.File) (int, error) { return f.WriteAt(vast, at+overflowAt) })
			try(fmt.Sprint("a vast element in page ", at/page), writeFirst, func(f *os.File) (int, error) { return f.WriteAt(vast, at+headerSize+12) })
			for i := range int64(binary.NativeEndian.Uint16(image[at+countAt:])) {
				if binary.NativeEndian.Uint16(image[at+flagsAt:]) == branchFlag {
					try(fmt.Sprint("a loop in page ", at/page), writeFirst, func(f *os.File) (int, error) {
						return f.WriteAt(image[at:at+8], at+headerSize+i*elementSize+8)
					})
				}
			}
			// A page's header and its table of entries come first, then keys and values.
			for _, span := range []int64{16, 128, page} {
				at, bit := at+random.Int64N(span), byte(1)<<random.IntN(8)
				try(fmt.Sprintf("flipping %#x of byte %d", bit, at), writeFirst, func(f *os.File) (int, error) { return f.WriteAt([]byte{image[at] ^ bit}, at) })
			}
		}
	}
	if rebuilds < 50 {
		t.Errorf("only %d kinds of damage were met", rebuilds)
	}
}

// A write is of a quarter of a second's jobs at 20,000 a second, each already ended.
func BenchmarkWriteEmptyJobs(b *testing.B) {
	const size = 5000
	x := open(b, filepath.Join(b.TempDir(), "index"), nil)
	for frame := uint64(1); b.Loop(); frame++ {
		b.StopTimer()
		batch := Batch{Ledger: json.RawMessage("{}"), Head: events.Head{Frame: frame, Events: frame * size}}
		for i := range uint64(size) {
			now, seq := time.Now().UTC(), (frame-1)*size+i+1
			job := &api.Record{
				ID: api.NewID(), Spec: &api.Spec{Agent: "default", Kind: "empty"}, Status: api.Succeeded, Seq: seq, Count: 3, Attempt: 1,
				CreatedAt: now, StartedAt: now, FinishedAt: now, Claim: api.Claim{Number: 1, Worker: "worker", Poll: api.NewID(), Since: now},
			}
			batch.Jobs = append(batch.Jobs, Changed{job, []uint64{frame, frame + 1}})
			batch.Notices = append(batch.Notices, Notice{job.Agent, seq, job.ID, job.Status})
		}
		b.StartTimer()
		must(0, x.Write(batch))
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*size), "ns/job")
}

func BenchmarkSuffixed(b *testing.B) {
	for _, frames := range []int{1, 50} {
		b.Run(fmt.Sprint(frames*10_000, " jobs"), func(b *testing.B) {
			x, all := open(b, filepath.Join(b.TempDir(), "index"), nil), batches(frames, 10_000)
			must(0, fill(x, all))
			for suffix := api.ShortID(all[0].Jobs[0].ID); b.Loop(); {
				must(x.Suffixed("", suffix, 5))
			}
		})
	}
}

// A reader that is about to begin holds the gate while bbolt waits for earlier ones.
func TestATransactionEndsWithoutTheGate(t *testing.T) {
	t.Parallel()
	f := must(openFile(filepath.Join(t.TempDir(), "table"), false))
	must(0, f.view(func(*table) error { f.gate.Lock(); return nil }))
	must(0, f.db.Close()) // which waits for every transaction
}

func TestALargeLibraryIsNotWrittenAgainWithEachBatch(t *testing.T) {
	t.Parallel()
	path, all := filepath.Join(t.TempDir(), "index"), batches(3, 1)
	all[0].Library, all[1].Library = bytes.Repeat([]byte("older "), 400_000), bytes.Repeat([]byte("newer"), 400_000)
	x := open(t, path, nil)
	written := func() int64 { stats := x.file.Load().db.Stats(); return stats.TxStats.GetPageAlloc() }
	must(0, fill(x, all[:2]))
	before := written()
	if must(0, fill(x, all[2:])); written()-before > 100<<10 {
		t.Errorf("a batch of two jobs wrote %d bytes", written()-before)
	}
	must(0, x.Close())
	if snapshot := must(Peek(path, func(*Index) error { return nil })); !bytes.Equal(snapshot.Library, all[1].Library) {
		t.Errorf("the library has %d bytes, not the %d that were stored last", len(snapshot.Library), len(all[1].Library))
	}
}
