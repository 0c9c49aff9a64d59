package index

import (
	"encoding/json"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"testing"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

func TestIntersectFindsEachMatchOnceHoweverOftenItGivesUp(t *testing.T) {
	x, random := open(t, filepath.Join(t.TempDir(), "index"), nil), rand.New(rand.NewPCG(1, 2))
	batch := Batch{Ledger: json.RawMessage("{}"), Head: events.Head{Frame: 1}}
	agents, statuses := []string{"ann", "ann", "ann", "bob"}, []api.Status{api.Succeeded, api.Succeeded, api.Failed}
	for i := range 2000 {
		spec := &api.Spec{Agent: agents[random.IntN(4)], Kind: "task"}
		if i%500 < 3 {
			spec.Plan = [][]string{{"rare"}}
		}
		batch.Jobs = append(batch.Jobs, Changed{&api.Record{ID: api.NewID(), Spec: spec, Status: statuses[random.IntN(3)]}, []uint64{1}})
	}
	must(0, x.Write(batch))
	for _, c := range []struct {
		tags    []Tag
		matches func(*api.Record) bool
	}{
		{nil, func(*api.Record) bool { return true }},
		{[]Tag{AgentTag("bob"), StatusTag(api.Failed)}, func(j *api.Record) bool { return j.Agent == "bob" && j.Status == api.Failed }},
		{[]Tag{AgentTag("ann"), StatusTag(api.Succeeded), SkillTag("rare")}, func(j *api.Record) bool { return j.Agent == "ann" && j.Status == api.Succeeded && j.Plan != nil }},
		{[]Tag{AgentTag("ann"), AgentTag("bob")}, func(*api.Record) bool { return false }},
	} {
		var want []string
		for _, job := range slices.Backward(batch.Jobs) {
			if c.matches(job.Record) {
				want = append(want, job.ID)
			}
		}
		for _, effort := range []int{0, 1, 300} {
			var got []string
			calls := 0
			for before := ""; calls == 0 || before != ""; calls++ {
				before = must(x.Intersect(c.tags, before, effort, func(job *api.Record) bool { got = append(got, job.ID); return true }))
			}
			if !slices.Equal(got, want) || (calls == 1) != (effort == 0) {
				t.Errorf("%q with effort %d: %d jobs in %d calls, not %d", c.tags, effort, len(got), calls, len(want))
			}
		}
	}
}
