package backup_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/klauspost/compress/s2"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/backup"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func call[Req, Resp any](c *orchestrator.Client, op api.Op[Req, Resp], request Req) Resp {
	return must(orchestrator.Call(context.Background(), c, op, request))
}

func run(t *testing.T, c *orchestrator.Client, step api.Step) api.Job {
	t.Helper()
	job := must(c.Wait(t.Context(), must(c.Submit(t.Context(), api.Request{Steps: []api.Step{step}})).ID))
	if job.Status != api.Succeeded {
		t.Fatalf("the job %s: %v", job.Status.Phrase(), job.Error)
	}
	return job
}

// original has a secret, a token, a file of several chunks, and gaps in the middle
// and at the end of its blob store.
type original struct {
	*nodetest.Kraal
	secret, token string
	kept          api.Job
}

var measure = api.Step{Skill: "measure", Script: "run.sh"}

func start(t *testing.T) *original {
	t.Parallel()
	o := &original{Kraal: nodetest.Start(t, node.Settings{Sandbox: "none"}), secret: rand.Text()}
	must(load.AddFS(t.Context(), o.Library(), fstest.MapFS{
		"measure/SKILL.md":           {Data: []byte("---\nname: measure\ndescription: Measures a secret.\n---\nRun run.sh.\n")},
		"measure/skill.runtime.json": {Data: []byte(`{"secrets": ["TOKEN"]}`)},
		"measure/run.sh":             {Data: []byte("#!/bin/sh\necho ${#TOKEN}\n")},
	}, "skills", load.Options{}))
	call(o.Client, api.SetSecret, api.Secret{Name: "TOKEN", Value: o.secret})
	call(o.Client, api.GrantSkill, library.Grant{Name: "measure", Access: library.Access{Secrets: []string{"TOKEN"}}})
	o.token = call(o.Client, api.CreateToken, api.TokenRequest{Name: "ann", Role: api.Auditor}).Text
	first := run(t, o.Client, api.Step{Run: "echo first > a"})
	o.kept = run(t, o.Client, api.Step{Run: "head -c 1200000 /dev/urandom > large"})
	for _, job := range []api.Job{first, run(t, o.Client, api.Step{Run: "echo last > a"})} {
		call(o.Client, api.EraseJobs, api.Erase{ID: job.ID})
	}
	call(o.Client, api.Sweep, api.SweepRequest{})
	return o
}

func (o *original) keys() string { return filepath.Join(o.Config.Data, "keys") }

func write(t *testing.T, c *orchestrator.Client) []byte {
	var file bytes.Buffer
	must(backup.Write(t.Context(), c, &file, nil))
	return file.Bytes()
}

func target(t *testing.T) node.Config {
	return node.Config{Data: filepath.Join(t.TempDir(), "new"), Settings: node.Settings{Sandbox: "none"}, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}
}

func restore(ctx context.Context, config node.Config, file []byte, options node.RestoreOptions) (node.Restored, error) {
	return node.Restore(ctx, config, io.NewSectionReader(bytes.NewReader(file), 0, int64(len(file))), options)
}

func serve(t *testing.T, config node.Config) (*node.Node, *orchestrator.Client) {
	n := must(node.Start(t.Context(), config))
	t.Cleanup(func() { must(0, n.Close()) })
	client := must(orchestrator.Connect(orchestrator.Options{Data: config.Data}))
	t.Cleanup(client.Close)
	return n, client
}

func chunks(t *testing.T, c *orchestrator.Client) (all []stream.Copy, last uint64) {
	last = must(c.Log().Blobs().Walk(t.Context(), func(c stream.Copy, _ uint64) error { all = append(all, c); return nil }))
	return all, last
}

func wantProblem(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || problem.From(err).Hint == "" {
		t.Errorf("want %q and a hint; got %v", words, err)
	}
}

func TestFromAFolderToAClusterAndBack(t *testing.T) {
	o := start(t)
	want, wantLast := chunks(t, o.Client)
	if len(want) > int(wantLast)-2 || want[len(want)-1].At == wantLast {
		t.Fatalf("%d chunks up to %d have no gaps", len(want), wantLast)
	}
	file, cluster := write(t, o.Client), clustertest.Start(t)
	plain := must(io.ReadAll(s2.NewReader(bytes.NewReader(file[len("kraal backup 1\n"):]))))
	if bytes.Contains(plain, []byte(o.secret)) || bytes.Contains(plain, []byte("PRIVATE+KEY")) || !bytes.Contains(plain, []byte(o.kept.ID)) {
		t.Error("the backup has a secret or a key, or lacks the job")
	}
	for _, server := range []string{cluster.URL(), ""} {
		config := target(t)
		config.Server = server
		restored := must(restore(t.Context(), config, file, node.RestoreOptions{Keys: o.keys()}))
		if !restored.Verdict.OK || !restored.SameSealKey || restored.Verdict.Content.Erased == 0 {
			t.Fatalf("restored %+v", restored)
		}
		if server != "" { // the keys are the cluster's, and not just one folder's
			config.Data = t.TempDir()
		}
		n, client := serve(t, config)
		if got, last := chunks(t, client); server != "" && (!reflect.DeepEqual(got, want) || last != wantLast) {
			t.Errorf("%d chunks up to %d came back as %d up to %d", len(want), wantLast, len(got), last)
		}
		if job := call(client, api.ShowJob, api.ShowRequest{ID: o.kept.ID}); !reflect.DeepEqual(job, o.kept) {
			t.Errorf("the job came back as %+v", job)
		}
		if length := run(t, client, measure).Steps[0].Stdout; length != "26\n" || call(client, api.ShowSealKey, api.None{}).Key != restored.Key {
			t.Errorf("the secret's length is %q, or the key for seals is another", length)
		}
		if server == "" {
			client = must(orchestrator.Connect(orchestrator.Options{Server: n.URL(), Token: o.token}))
			defer client.Close()
		} else {
			file = write(t, client)
		}
		if verdict := must(audit.Verify(t.Context(), client, audit.Against(restored.Seal), audit.WithContent())); !verdict.OK {
			t.Error(verdict.Error)
		}
	}
}

func TestSecretsAreNeverLostInSilence(t *testing.T) {
	o, config := start(t), target(t)
	file := write(t, o.Client)
	_, err := restore(t.Context(), config, file, node.RestoreOptions{})
	wantProblem(t, err, "need the key that encrypted them: TOKEN")
	_, err = restore(t.Context(), config, file, node.RestoreOptions{Keys: filepath.Join(nodetest.Start(t, node.Settings{}).Config.Data, "keys")})
	wantProblem(t, err, "does not hold the keys")

	if restored := must(restore(t.Context(), config, file, node.RestoreOptions{WithoutSecrets: true})); restored.SameSealKey || restored.Secrets[0] != "TOKEN" {
		t.Errorf("restored %+v", restored)
	}
	_, err = restore(t.Context(), config, file, node.RestoreOptions{WithoutSecrets: true})
	wantProblem(t, err, "replaces nothing")
	_, client := serve(t, config)
	if names := call(client, api.ListSecrets, api.None{}); len(names) > 0 || !must(audit.Verify(t.Context(), client)).OK {
		t.Errorf("the secrets are %v, or the log is unsound", names)
	}
}

func TestADamagedFileIsRefusedBeforeAnythingIsWritten(t *testing.T) {
	o, config := start(t), target(t)
	file := write(t, o.Client)
	refuse := func(file []byte, words string) {
		t.Helper()
		_, err := restore(t.Context(), config, file, node.RestoreOptions{Keys: o.keys()})
		if wantProblem(t, err, words); must(filepath.Glob(config.Data)) != nil {
			t.Fatal("the target was touched")
		}
	}
	line := len("kraal backup 1\n")
	for at := line; at < len(file); at += 1 + (len(file)-at)/4 {
		refuse(file[:at], "cut short")
		flipped := bytes.Clone(file)
		flipped[at] ^= 0x10
		refuse(flipped, "the backup is damaged")
	}
	refuse(nil, "not a Kraal backup")
	refuse(append(bytes.Clone(file), "more"...), "something follows its end")
	refuse(append([]byte("kraal backup 2\n"), file[line:]...), "has format 2")

	plain := must(io.ReadAll(s2.NewReader(bytes.NewReader(file[line:]))))
	for old, words := range map[string]string{"echo first": "not the one that was recorded", `"key":"TOKEN"`: "does not match its checksum"} {
		repacked := bytes.NewBuffer(bytes.Clone(file[:line]))
		w := s2.NewWriter(repacked)
		must(w.Write(bytes.Replace(plain, []byte(old), bytes.ToUpper([]byte(old)), 1)))
		must(0, w.Close())
		refuse(repacked.Bytes(), words)
	}
}

func TestAnUnfinishedRestoreServesNobody(t *testing.T) {
	o := start(t)
	file, options := write(t, o.Client), node.RestoreOptions{Keys: o.keys()}
	// A copy of the folder in mid-restore is what a kill would leave.
	interrupted, killed := target(t), target(t)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := restore(ctx, interrupted, file, node.RestoreOptions{Keys: o.keys(), Progress: func(task string, _, _ uint64) {
		if task == "replaying" && ctx.Err() == nil {
			must(0, os.CopyFS(killed.Data, os.DirFS(interrupted.Data)))
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	_, err = node.Start(t.Context(), killed)
	wantProblem(t, err, "the log is incomplete")
	for _, config := range []node.Config{interrupted, killed} {
		if restored := must(restore(t.Context(), config, file, options)); !restored.Verdict.OK {
			t.Error(restored.Verdict.Error)
		}
		serve(t, config)
	}
}

// during returns a Progress that calls do once, when the log is being copied.
func during(do func()) audit.Progress {
	once := sync.OnceFunc(do)
	return func(string, uint64, uint64) { once() }
}

func TestNothingIsFreedDuringABackup(t *testing.T) {
	o := start(t)
	var file bytes.Buffer
	must(backup.Write(t.Context(), o.Client, &file, during(func() {
		call(o.Client, api.EraseJobs, api.Erase{ID: o.kept.ID})
		if swept := call(o.Client, api.Sweep, api.SweepRequest{}); swept != (api.Swept{More: true, Paused: true}) {
			t.Errorf("swept %+v", swept)
		}
	})))
	if swept := call(o.Client, api.Sweep, api.SweepRequest{Continue: true}); swept.Bytes < 1200000 {
		t.Errorf("afterwards, swept %+v", swept)
	}
	if restored := must(restore(t.Context(), target(t), file.Bytes(), node.RestoreOptions{Keys: o.keys()})); !restored.Verdict.OK {
		t.Error(restored.Verdict.Error)
	}
}

func TestTheNextLeaderContinuesAPausedSweep(t *testing.T) {
	o := start(t)
	call(o.Client, api.BeginBackup, api.BackupID{ID: "abandoned"})
	call(o.Client, api.EraseJobs, api.Erase{ID: o.kept.ID})
	call(o.Client, api.Sweep, api.SweepRequest{})
	before, _ := chunks(t, o.Client)
	o.Restart(nil)
	// The reply may be that to a resend, and so count nothing.
	call(o.Client, api.Sweep, api.SweepRequest{Continue: true})
	if after, _ := chunks(t, o.Client); len(before)-len(after) != 4 { // the file's three, and their list
		t.Errorf("%d of %d chunks are left", len(after), len(before))
	}
}

func TestABackupFailsIfItsLeaderChanges(t *testing.T) {
	o := start(t)
	var file bytes.Buffer
	_, err := backup.Write(t.Context(), o.Client, &file, during(func() { o.Restart(nil) }))
	wantProblem(t, err, "may not be whole")
	_, err = restore(t.Context(), target(t), file.Bytes(), node.RestoreOptions{Keys: o.keys()})
	wantProblem(t, err, "cut short")
}
