package index

import (
	"maps"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

func TestAnArchiveHasEachJobsLatestRecord(t *testing.T) {
	t.Parallel()
	archive, random := must(NewArchive()), rand.New(rand.NewPCG(3, 4))
	defer archive.Close()
	ids, latest := make([]string, 2000), map[string]*api.Record{}
	for i := range ids {
		ids[i] = api.NewID()
	}
	for round := range 20 { // mostly the next hundred jobs, and some of any before
		batch := map[string]*api.Record{}
		for range 120 {
			id, at := ids[100*round+random.IntN(100)], time.Unix(int64(round), 0).UTC()
			if random.IntN(5) == 0 {
				id = ids[random.IntN(100*round+1)]
			}
			batch[id] = &api.Record{ID: id, Spec: &api.Spec{Agent: "ann"}, Status: api.Failed, Count: round, CreatedAt: at, FinishedAt: at}
		}
		maps.Copy(latest, batch)
		must(0, archive.Add(slices.Collect(maps.Values(batch))))
	}
	var want, walked []*api.Record
	var all Batch
	for _, id := range slices.Backward(ids) {
		if got := must(archive.Job(id)); !reflect.DeepEqual(got, latest[id]) {
			t.Fatalf("job %s is %+v, not %+v", id, got, latest[id])
		} else if got != nil {
			want, all.Jobs = append(want, got), append(all.Jobs, Changed{Record: got})
		}
	}
	must(0, archive.Walk(func(job *api.Record) bool { walked = append(walked, job); return true }))
	if !reflect.DeepEqual(walked, want) {
		t.Errorf("a walk gave %d jobs, and not the %d in order", len(walked), len(want))
	}
	x := open(t, filepath.Join(t.TempDir(), "index"), nil)
	all.Head = events.Head{Frame: 1}
	must(0, x.Write(all))
	if tally, _, err := x.Tally(func() {}); must(tally, err) != archive.Tally() {
		t.Error("the archive's tally is not that of an index of the same jobs")
	}
}
