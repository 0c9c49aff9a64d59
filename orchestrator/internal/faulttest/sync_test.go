package faulttest

import (
	"cmp"
	"crypto/rand"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
)

func TestTheEmbeddedServerSyncsBeforeItAcknowledges(t *testing.T) {
	tr := newTracer(t)
	dir := t.TempDir()
	tr.start(role{Is: "node", Name: "node", Dir: dir}).ready()
	for _, copies := range tr.submit(orchestrator.Options{Data: dir}) {
		if copies != 1 {
			t.Errorf("%d copies were synced before an acknowledgement, want 1", copies)
		}
	}
}

// With three replicas a server syncs its Raft log, and the stream's own files
// only when it cuts that log short. Two such logs are a quorum.
func TestAQuorumSyncsBeforeTheClusterAcknowledges(t *testing.T) {
	if copies := submitToCluster(t, "always"); slices.Min(copies) < 2 {
		t.Errorf("the copies that were synced before each acknowledgement are %v, want at least 2", copies)
	}
}

func TestTheTraceExposesAClusterThatSyncsLater(t *testing.T) {
	if copies := submitToCluster(t, `"2m"`); slices.Min(copies) > 0 {
		t.Errorf("the trace shows %v synced copies, where there should be none", copies)
	}
}

func submitToCluster(t *testing.T, syncInterval string) (copies []int) {
	tr := newTracer(t)
	var urls []string
	for _, member := range clustertest.Plan(t) {
		config := strings.Replace(member.Config(), "sync_interval: always", "sync_interval: "+syncInterval, 1)
		tr.start(role{Is: "nats", Name: member.Name, Config: config})
		urls = append(urls, "nats://"+member.Listen)
	}
	for _, p := range tr.processes {
		p.ready()
	}
	options := orchestrator.Options{Data: t.TempDir(), Server: strings.Join(urls, ",")}
	tr.start(role{Is: "node", Name: "node", Dir: t.TempDir(), Server: options.Server}).ready()
	return tr.submit(options)
}

// tracer runs processes under strace.
type tracer struct {
	*rig
	dir       string
	processes []*process
}

func newTracer(t *testing.T) *tracer {
	if out, err := exec.Command("strace", "-o", os.DevNull, "true").CombinedOutput(); err != nil {
		t.Skipf("strace does not work here: %v %s", err, out)
	}
	t.Parallel()
	return &tracer{rig: newRig(t), dir: t.TempDir()}
}

func (tr *tracer) start(as role) *process {
	plain := tr.command(as)
	// With -D the traced process is our own child. Each thread gets a file, NAME.TID.
	cmd := exec.Command("strace", "-D", "-ff", "-o", filepath.Join(tr.dir, as.Name), "--seccomp-bpf", "-qq", "-y", "-ttt", "-T", "-s", "8192",
		"-e", "trace=write,writev,pwrite64,fsync,fdatasync", plain.Path)
	cmd.Env = plain.Env
	p := tr.rig.start(as.Name, cmd)
	tr.processes = append(tr.processes, p)
	return p
}

// submit submits some jobs. For the event and the input of each, it returns how
// many processes had it on disk by the time that any began to send the reply.
func (tr *tracer) submit(options orchestrator.Options) (copies []int) {
	client, err := orchestrator.Connect(options)
	if err != nil {
		tr.t.Fatal(err)
	}
	defer client.Close()
	inputs := map[string]string{} // by title
	for range 10 {
		title, input := rand.Text(), rand.Text()
		inputs[title] = input
		if _, err := client.Submit(tr.ctx, api.Request{Kind: taskKind, Title: title, Files: map[string]string{"input": input}}); err != nil {
			tr.t.Fatal(err)
		}
	}
	// Once another reply has come, the call that sent the last is over and in the trace.
	if _, err := orchestrator.Call(tr.ctx, client, api.ShowHead, api.None{}); err != nil {
		tr.t.Fatal(err)
	}
	calls := tr.stop()
	for title, input := range inputs {
		reply := slices.IndexFunc(calls, func(c systemCall) bool {
			return strings.HasPrefix(c.file, "socket:") && strings.Contains(c.data, title) && strings.Contains(c.data, `\"status\":\"queued\"`)
		})
		if reply < 0 {
			tr.t.Fatalf("the trace has no reply about %s", title)
		}
		copies = append(copies, syncedCopies(calls, title, calls[reply].began), syncedCopies(calls, input, calls[reply].began))
	}
	return copies
}

// systemCall is one that succeeded.
type systemCall struct {
	process, name, file, data string
	began, ended              time.Duration // since 1970
}

// stop ends the processes, and returns their calls in the order in which they began.
func (tr *tracer) stop() (calls []systemCall) {
	pattern := regexp.MustCompile(`(?m)^([\d.]+) (\w+)\(\d+<([^>]*)>(.*)\) += \d+ <([\d.]+)>$`)
	for _, p := range slices.Backward(tr.processes) {
		p.kill() // which waits for strace too, since that shares its stderr
		for _, path := range must(filepath.Glob(filepath.Join(tr.dir, p.name+".*"))) {
			for _, m := range pattern.FindAllStringSubmatch(string(must(os.ReadFile(path))), -1) {
				began := must(time.ParseDuration(m[1] + "s"))
				calls = append(calls, systemCall{p.name, m[2], m[3], m[4], began, began + must(time.ParseDuration(m[5]+"s"))})
			}
		}
	}
	slices.SortFunc(calls, func(a, b systemCall) int { return cmp.Compare(a.began, b.began) })
	return calls
}

// syncedCopies counts the processes that wrote text to one of JetStream's block
// files, then began to sync that file, and had done so by a deadline.
func syncedCopies(calls []systemCall, text string, deadline time.Duration) int {
	written, synced := map[string]time.Duration{}, map[string]bool{}
	for _, c := range calls {
		if at, dirty := written[c.file]; dirty && strings.HasSuffix(c.name, "sync") && at <= c.began && c.ended <= deadline {
			synced[c.process] = true
		} else if !dirty && strings.HasSuffix(c.file, ".blk") && strings.Contains(c.data, text) {
			written[c.file] = c.ended
		}
	}
	return len(synced)
}
