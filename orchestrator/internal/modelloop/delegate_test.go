package modelloop_test

import (
	"bytes"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

func TestAFamilyIsParkedRaisedAndErasedAsOne(t *testing.T) {
	t.Parallel()
	r := start(t, "openai")
	r.expect(
		turn{says: use("delegate", "tasks", []string{"Count"})},
		turn{hears: "Count", says: use("write_file", "path", "count", "content", "7")},
	)
	job := r.run(api.Request{Task: "Have it counted", Policy: api.Policy{Budget: api.Budget{Turns: 2}}}, api.WaitingOnUser)
	r.holds(job.Question, "its budget of 2 turns", "kraal job raise "+api.ShortID(job.ID))
	r.Restart(func() {})

	r.expect(turn{hears: "Wrote 1 bytes", says: finish("Seven")}, turn{hears: "Seven", says: finish("Done")})
	call(r, api.RaiseBudget, api.Raise{ID: job.ID, Budget: api.Budget{Turns: 4}})
	if job = r.settle(job.ID, api.Succeeded); job.Usage.Turns != 4 || len(job.Artifacts) != 1 {
		t.Fatalf("after %d turns, the artifacts are %v", job.Usage.Turns, job.Artifacts)
	}

	child := strings.Split(job.Artifacts[0].Path, "/")[1] // delegated/ID/count
	// A bundle has none of the other's events, by which each one's wait ended.
	for _, id := range []string{job.ID, child} {
		var file bytes.Buffer
		must(audit.Export(t.Context(), r.Client, id, &file, nil))
		verdict, bundle, err := audit.VerifyBundle(t.Context(), io.NewSectionReader(bytes.NewReader(file.Bytes()), 0, int64(file.Len())), call(r, api.ShowSealKey, api.None{}).Key)
		if err != nil || !verdict.OK {
			t.Fatal(verdict.Error, err)
		} else if err := bundle.Unpack(t.Context(), t.TempDir()); err != nil {
			t.Error(err)
		}
	}

	call(r, api.EraseJobs, api.Erase{ID: job.ID})
	if !r.settle(child, api.Succeeded).Erased {
		t.Error("the child still has its copy of the files")
	}
}

func TestChildrenGetNoMoreTurnsThanAreLeft(t *testing.T) {
	t.Parallel()
	r, look := start(t, "openai"), turn{says: use("read_file", "path", ".")}
	r.expect(turn{says: use("delegate", "tasks", slices.Repeat([]string{"Look"}, 4))}, turn{hears: "leaves 3", says: use("delegate", "tasks", []string{"Look", "Look"})}, look, look)
	job := r.run(api.Request{Task: "Have a look", Policy: api.Policy{Budget: api.Budget{Turns: 4}}}, api.WaitingOnUser)

	r.expect(turn{says: finish("Nothing")}) // and the rig objects to a second call
	call(r, api.RaiseBudget, api.Raise{ID: job.ID, Budget: api.Budget{Turns: 5}})
	r.holds(r.settle(job.ID, api.WaitingOnUser).Question, "its budget of 5 turns")

	if erased := call(r, api.EraseJobs, api.Erase{OlderThan: new(api.Duration)}); erased.Jobs != 0 {
		t.Error("a child was erased before its parked parent had its answer")
	}
}
