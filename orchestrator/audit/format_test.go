package audit_test

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

func fixture(name string) string { return filepath.Join("testdata", "format1", name) }

var fixtureStreams = map[string]string{stream.LogStream: "log.jsonl", stream.BlobStream: "blobs.jsonl"}

func writeFixture(t *testing.T) {
	s := tell(t)
	files := map[string][]byte{
		"head.seal": []byte(s.seal().Note), "key.pub": []byte(do(s, api.ShowSealKey, api.None{}).Key + "\n"), "job.tar": s.export(s.report),
	}
	for name, file := range fixtureStreams {
		for _, m := range s.dump(name) {
			files[file] = append(append(files[file], must(json.Marshal(m))...), '\n')
		}
	}
	must(0, os.MkdirAll(fixture(""), 0o755))
	for name, data := range files {
		must(0, os.WriteFile(fixture(name), data, 0o644))
	}
}

// The fixture is both streams' messages, a seal and a bundle, as a build wrote them.
func TestTheFixtureOfFormat1Opens(t *testing.T) {
	t.Parallel()
	if *update {
		writeFixture(t)
	}
	s := start(t)
	for name, file := range fixtureStreams {
		var all []message
		for line := range bytes.Lines(must(os.ReadFile(fixture(file)))) {
			all = append(all, message{})
			must(0, json.Unmarshal(line, &all[len(all)-1]))
		}
		s.replace(name, all)
	}
	s.reindex()
	key := strings.TrimSpace(string(must(os.ReadFile(fixture("key.pub")))))
	seal := must(events.OpenSeal(string(must(os.ReadFile(fixture("head.seal")))), key))
	if v := s.verify(audit.Against(seal), audit.WithContent()); !v.OK {
		t.Fatal(v.Error)
	}
	v, _ := verifyBundle(t, must(os.ReadFile(fixture("job.tar"))), key)
	if !v.OK {
		t.Fatal(v.Error)
	}
	if job := must(s.Job(t.Context(), v.Job)); job.Status != api.Succeeded || len(job.Artifacts) != 2 || job.Steps[0].Stdout != "hello ann\n" {
		t.Errorf("the stored job reads as %+v", job)
	}

	// A field that this build has renamed or dropped would otherwise be passed over.
	must(s.Log().Replay(t.Context(), events.Head{}, must(s.Log().End(t.Context())), func(f *events.Frame, _ events.Head) error {
		for seq, line := range f.Lines() {
			var stored, understood any
			must(0, json.Unmarshal(line, &stored))
			must(0, json.Unmarshal(must(json.Marshal(f.Events[seq-f.First])), &understood))
			if !covers(understood, stored) {
				t.Errorf("%s\nis read as %v", line, understood)
			}
		}
		return nil
	}))
}

// covers reports whether the JSON value whole has all that part has.
func covers(whole, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		fields, _ := whole.(map[string]any)
		for name, value := range part {
			if !covers(fields[name], value) {
				return false
			}
		}
		return true
	case []any:
		items, _ := whole.([]any)
		return slices.EqualFunc(items, part, covers)
	}
	return reflect.DeepEqual(whole, part)
}
