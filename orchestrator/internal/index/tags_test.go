package index

import (
	"cmp"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

func TestTheNarrowestTagsMissNoJob(t *testing.T) {
	t.Parallel()
	x, random := open(t, filepath.Join(t.TempDir(), "index"), nil), rand.New(rand.NewPCG(5, 6))
	statuses, jobs := []api.Status{api.Succeeded, api.Failed, api.Stopped, api.Running, api.Queued}, make([]*api.Record, 60)
	for i := range jobs {
		jobs[i] = &api.Record{ID: api.NewID(), Seq: uint64(i + 1), Spec: &api.Spec{Agent: []string{"ann", "bob"}[i%2], Plan: [][]string{{"s"}}}}
	}
	for round := range 3 { // in the first, some jobs have no version yet
		batch := Batch{Head: events.Head{Frame: uint64(round + 1), Events: 60}}
		for i, job := range jobs {
			if job.Status = statuses[random.IntN(5)]; job.Pins == nil && (round > 0 || job.Status != api.Queued) {
				job.Pins = map[string]string{"s": []string{"aa1", "ab2", "cc3"}[i%3]}
			}
			batch.Jobs = append(batch.Jobs, Changed{Record: job})
		}
		must(0, x.Write(batch))
		for _, agent := range []string{"", "ann"} {
			for _, status := range append(statuses, "") {
				for _, digest := range []string{"", "a", "ab", "cc3", "d"} {
					var got, want []string
					must(x.Intersect(must(x.Narrowest(agent, status, "s", digest)), "", 0, func(job *api.Record) bool { got = append(got, job.ID); return true }))
					for _, job := range slices.Backward(jobs) {
						if cmp.Or(agent, job.Agent) == job.Agent && cmp.Or(status, job.Status) == job.Status && strings.HasPrefix(cmp.Or(job.Pins["s"], digest), digest) {
							want = append(want, job.ID)
						}
					}
					if round == 0 || digest == "a" { // no one version's tag will do
						got = slices.DeleteFunc(got, func(id string) bool { return !slices.Contains(want, id) })
					}
					if !slices.Equal(got, want) {
						t.Errorf("round %d, %q %q %q: %d jobs, not %d", round, agent, status, digest, len(got), len(want))
					}
				}
			}
		}
	}
}
