package orchestrator_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/sweep"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
	"github.com/kraal/kraal/orchestrator/worker"
)

// onDisk reports whether any of JetStream's files holds the text.
func onDisk(k *nodetest.Kraal, text string) (found bool) {
	must(0, filepath.WalkDir(filepath.Join(k.Config.Data, "jetstream"), func(path string, _ fs.DirEntry, _ error) error {
		data, _ := os.ReadFile(path)
		found = found || bytes.Contains(data, []byte(text))
		return nil
	}))
	return found
}

func TestErasureSparesWhatIsStillNeeded(t *testing.T) {
	k, ctx := start(t, node.Settings{}), t.Context()
	handle(k, worker.Config{}, func(ctx context.Context, job *worker.Job, _ string) (any, error) {
		if text := must(job.Task(ctx)); text != "" {
			return nil, must(job.Workspace(ctx)).WriteFile("out.txt", []byte(strings.ToLower(text)))
		}
		return nil, nil
	})
	erase := func(id string) {
		must(orchestrator.Call(ctx, k.Client, api.EraseJobs, api.Erase{ID: id}))
		must(orchestrator.Call(ctx, k.Client, api.Sweep, api.SweepRequest{}))
	}
	input, output, pending := rand.Text(), rand.Text(), rand.Text()
	large := strings.Repeat(input, 50_000) // several chunks
	parent := submit(t, k, api.Request{Kind: "task", Task: output, Files: map[string]string{"in.txt": large}})
	created := expect(t, k, parent, api.Succeeded).Seq
	fork := must(orchestrator.Call(ctx, k.Client, api.ForkJob, api.Fork{JobAt: api.JobAt{ID: parent, At: created}})).ID
	expect(t, k, fork, api.Succeeded)
	upload := api.Request{Kind: "task", Files: map[string]string{"in.txt": pending}}
	must(0, k.Prepare(ctx, &upload))

	if swept := must(orchestrator.Call(ctx, k.Client, api.Sweep, api.SweepRequest{})); swept.Bytes != 0 {
		t.Errorf("swept %d bytes with nothing erased", swept.Bytes)
	}
	erase(parent)
	if _, err := k.Workspace(ctx, parent, 0); !problem.Is(err, problem.NotFound) || !must(k.Job(ctx, parent)).Erased {
		t.Errorf("the erased job's files: %v", err)
	}
	if _, err := orchestrator.Call(ctx, k.Client, api.RespawnJob, api.Respawn{ID: parent}); !problem.Is(err, problem.NotFound) {
		t.Errorf("respawning the erased job: %v", err)
	}
	if readFile(t, k, fork, "in.txt") != large || readFile(t, k, fork, "out.txt") != strings.ToLower(output) {
		t.Error("the fork lost its files")
	}
	if !onDisk(k, input) || !onDisk(k, strings.ToLower(output)) {
		t.Error("stored content cannot be seen on disk, so the next check proves nothing")
	}
	if erase(fork); onDisk(k, input) || onDisk(k, strings.ToLower(output)) {
		t.Error("erased content is still on disk")
	}

	// An upload is garbage only when it is old, and no command has named it.
	asNode := must(orchestrator.Connect(orchestrator.Options{Data: k.Config.Data, Creds: filepath.Join(k.Config.Data, "keys", "node.creds")}))
	defer asNode.Close()
	garbage := func() []stream.Stored {
		blobs := stream.NewBlobs(must(jetstream.New(asNode.Conn())))
		return must(sweep.Garbage(ctx, k.Log(), blobs, time.Now().Add(sweep.UploadLife+time.Minute)))
	}
	if old := garbage(); len(old) != 1 || old[0].At != upload.Upload.Pack.At {
		t.Errorf("a day later, the garbage is %v", old)
	}
	if id := submit(t, k, upload); readFile(t, k, id, "in.txt") != pending || len(garbage()) != 0 {
		t.Error("an upload that was in progress is not safe")
	}
}
