package audit_test

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

// repack returns a bundle with its members changed; nil drops one.
func repack(bundle []byte, change func(name string, data []byte) []byte) []byte {
	var out bytes.Buffer
	r, w := tar.NewReader(bytes.NewReader(bundle)), tar.NewWriter(&out)
	for {
		header, err := r.Next()
		if errors.Is(err, io.EOF) {
			must(0, w.Close())
			return out.Bytes()
		}
		if data := change(header.Name, must(io.ReadAll(r))); data != nil {
			header.Size = int64(len(data))
			must(0, w.WriteHeader(header))
			must(w.Write(data))
		}
	}
}

func member(bundle []byte, wanted string) (found string) {
	repack(bundle, func(name string, data []byte) []byte {
		if name == wanted {
			found = string(data)
		}
		return data
	})
	return found
}

func TestABundleHoldsOneJob(t *testing.T) {
	t.Parallel()
	s := tell(t)
	bundle, key := s.export(api.ShortID(s.report)), do(s, api.ShowSealKey, api.None{}).Key
	must(0, s.Node.Close())

	verdict, opened := verifyBundle(t, bundle, key)
	if !verdict.OK || verdict.Job != s.report {
		t.Fatalf("%+v", verdict)
	}
	for _, absent := range []string{s.other, s.failed, s.private, s.secret, s.v2, "Shout.", "Be quick.", "Too late."} {
		if bytes.Contains(bundle, []byte(absent)) {
			t.Errorf("the bundle holds %q", absent)
		}
	}
	if !strings.Contains(member(bundle, "events.jsonl"), "Be brief.") {
		t.Error("the bundle lacks the lesson")
	}
	dir := t.TempDir()
	must(0, opened.Unpack(t.Context(), dir))
	for pattern, want := range map[string]string{
		"inputs/name.txt": "ann", "workspace/final.txt": "hello ann", "skills/" + s.v1 + "/greet.sh": "echo hello",
	} {
		if paths := must(filepath.Glob(filepath.Join(dir, pattern))); len(paths) != 1 || !bytes.Contains(must(os.ReadFile(paths[0])), []byte(want)) {
			t.Errorf("%s: %v", pattern, paths)
		}
	}
	verdict, _ = verifyBundle(t, bundle, must(events.NewSealKey()).Public)
	wantFault(t, verdict, 0, "not by the key")
}

func TestABundleLeavesOutWhatWasNotHandedOverOrIsErased(t *testing.T) {
	t.Parallel()
	s := start(t)
	key := do(s, api.ShowSealKey, api.None{}).Key
	first := s.run(api.WaitingOnUser, api.Request{Files: map[string]string{"own.txt": s.private}, Steps: []api.Step{{Ask: "Go?"}, {Run: "echo shared > out.txt"}}})
	second := must(s.Submit(t.Context(), api.Request{After: []string{first}, Steps: []api.Step{{Run: "cp after/1/out.txt copy.txt"}}})).ID
	do(s, api.SendJob, api.Message{ID: first, Text: "go"})
	s.await(second, api.Succeeded)
	if !bytes.Contains(s.export(first), []byte(s.private)) {
		t.Fatal("a search of a bundle does not find its files")
	}
	bundle, dir := s.export(second), t.TempDir()
	verdict, opened := verifyBundle(t, bundle, key)
	if !verdict.OK || bytes.Contains(bundle, []byte(s.private)) {
		t.Fatalf("the second job's bundle: %+v", verdict)
	}
	must(0, opened.Unpack(t.Context(), dir))
	must(os.Stat(filepath.Join(dir, "workspace/after/1/out.txt")))

	inputs := must(audit.JobProvenance(t.Context(), s.Client, second)).Inputs
	expect(t, "its inputs", each(inputs, func(a api.Artifact) string { return a.Path }), "after/1/out.txt")

	do(s, api.EraseJobs, api.Erase{ID: first})
	bundle = s.export(first)
	if verdict, _ := verifyBundle(t, bundle, key); !verdict.OK || verdict.Content.Erased == 0 || bytes.Contains(bundle, []byte(s.private)) {
		t.Errorf("the erased job's bundle: %+v", verdict)
	}
}

func TestAnyChangeToABundleIsCaught(t *testing.T) {
	t.Parallel()
	s := tell(t)
	bundle, key := s.export(s.report), do(s, api.ShowSealKey, api.None{}).Key
	// Every byte of the end, where the seal is, and a sample of the rest.
	for at := range bundle {
		if at%37 == 0 || at >= len(bundle)-2048 && bundle[at] != 0 {
			changed := bytes.Clone(bundle)
			changed[at] ^= 1
			if verdict, _ := verifyBundle(t, changed, key); verdict.OK {
				t.Errorf("a change to byte %d of %d passes", at, len(bundle))
			}
		}
	}
	for _, changed := range [][]byte{nil, bundle[:len(bundle)/2], bundle[:len(bundle)-1], append(bytes.Clone(bundle), 0)} {
		if verdict, _ := verifyBundle(t, changed, key); verdict.OK {
			t.Errorf("%d bytes of %d pass", len(changed), len(bundle))
		}
	}

	cosigned, _ := verifyBundle(t, repack(bundle, func(name string, data []byte) []byte {
		if name == "seal" {
			return append(data, "— other AAAAAAAAAAAA\n"...)
		}
		return data
	}), key)
	wantFault(t, cosigned, 0, "more than one signature")
	stale := api.BundleRequest{Job: s.failed, Frame: do(s, api.ShowHead, api.None{}).Frame - 1, Digest: s.v1}
	if _, err := orchestrator.Call(t.Context(), s.Client, api.SealBundle, stale); !problem.Is(err, problem.Conflict) {
		t.Errorf("sealing a bundle without the job's last event: %v", err)
	}

	answer, step := s.first(s.report, "job.messaged"), s.first(s.report, "job.step_finished")
	verdict, _ := verifyBundle(t, bytes.Replace(bundle, []byte(`"yes"`), []byte(`"yep"`), 1), key)
	wantFault(t, verdict, answer.Seq, "is not event")
	verdict, _ = verifyBundle(t, bytes.Replace(bundle, []byte("hello ann"), []byte("hello bob"), 1), key)
	wantFault(t, verdict, step.Seq, "does not match its digest")
	verdict, _ = verifyBundle(t, repack(bundle, func(name string, data []byte) []byte {
		if name == fmt.Sprint("chunks/", step.Data.(*api.StepFinished).Checkpoint.At) {
			return nil
		}
		return data
	}), key)
	wantFault(t, verdict, step.Seq, "is missing")

	// Each event in turn is left out, with its proof.
	for i, line := range slices.Collect(strings.Lines(member(bundle, "events.jsonl"))) {
		verdict, _ := verifyBundle(t, repack(bundle, func(name string, data []byte) []byte {
			if strings.HasSuffix(name, ".jsonl") {
				return slices.Concat(slices.Delete(slices.Collect(bytes.Lines(data)), i, i+1)...)
			}
			return data
		}), key)
		words := "changed, added or removed"
		if e := must(api.NewSchema().Decode([]byte(line))); e.Job != "" {
			words = fmt.Sprintf("lacks the job's event %d ", e.Count)
		}
		wantFault(t, verdict, 0, words)
	}
}
