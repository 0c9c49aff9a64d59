package faulttest

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

var (
	seedFlag   = flag.Uint64("seed", 1, "what jobs and faults are drawn from")
	faultsFlag = flag.Int("faults", 0, "how many faults to deal, at least (default 12, and none held long)")
	jobsFlag   = flag.Int("jobs", 0, "how many jobs to run, at least")
	rateFlag   = flag.Int("rate", 0, "how many jobs to submit in a second (default 100, or 40 in the short run)")
)

func TestFaults(t *testing.T) {
	t.Parallel()
	faults, perSecond, maxHold := *faultsFlag, 100, time.Hour
	if faults == 0 {
		faults, perSecond, maxHold = 12, 40, 2*time.Second
	}
	if *rateFlag > 0 {
		perSecond = *rateFlag
	}
	f := startFleet(newRig(t))
	storm := newStorm(f, *seedFlag, maxHold)
	var (
		calm     atomic.Bool
		storming sync.WaitGroup
	)
	storming.Go(func() {
		storm.run(faults)
		calm.Store(true)
	})
	h := &history{limits: runningLimits()}
	h.stories = f.runLoad(*seedFlag, perSecond, func(n int) bool { return calm.Load() && n >= *jobsFlag })
	storming.Wait()
	t.Logf("seed %d, %d jobs\n%s", *seedFlag, len(h.stories), storm.report())
	if t.Failed() {
		return
	}

	f.readLog(h)
	f.readTrails(h)
	for name, check := range checks() {
		if err := check(h); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
	f.audit()
	f.awaitWhole().node.kill() // so that the other node's state is compared with the log too
	f.audit()
}

// readLog reads the events of all jobs but the probes, and tells how eventful the run was.
func (f *fleet) readLog(h *history) {
	probes, epochs, lost := map[string]bool{}, uint64(0), 0
	end, err := f.admin.Log().End(f.ctx)
	if err == nil {
		_, err = f.admin.Log().Replay(f.ctx, events.Head{}, end, func(frame *events.Frame, _ events.Head) error {
			epochs = frame.Epoch
			for _, e := range frame.Events {
				switch data := e.Data.(type) {
				case *api.JobCreated:
					probes[e.Job] = data.Kind == probeKind
				case *api.JobRequeued:
					if data.Cause == api.Lost {
						lost++
					}
				}
				if e.Job != "" && !probes[e.Job] {
					h.log = append(h.log, e)
				}
			}
			return nil
		})
	}
	if err != nil {
		f.t.Fatal(err)
	}
	calls, dropped := 0, int64(0)
	for _, s := range h.stories {
		calls += len(s.calls)
	}
	for _, m := range append(f.nodes, f.workers...) {
		dropped += m.line.dropped.Load()
	}
	f.t.Logf("%d calls, %d events, %d takeovers, %d claims lost, %d stale checkpoints refused, %d replies to nodes and workers dropped",
		calls, len(h.log), epochs-1, lost, bytes.Count(must(os.ReadFile(f.journal.Name())), []byte(staleNote)), dropped)
}

// readTrails reads the artifact of each job whose task makes one.
func (f *fleet) readTrails(h *history) {
	h.trails = map[string]string{}
	var (
		mu      sync.Mutex
		reading errgroup.Group
	)
	reading.SetLimit(16)
	for _, s := range h.stories {
		if s.Stages > 0 {
			reading.Go(func() error {
				trail, err := f.readTrail(s.job)
				mu.Lock()
				defer mu.Unlock()
				h.trails[s.job] = string(trail)
				return err
			})
		}
	}
	if err := reading.Wait(); err != nil {
		f.t.Fatal(err)
	}
}

func (f *fleet) readTrail(id string) ([]byte, error) {
	job, err := f.admin.Job(f.ctx, id)
	if err != nil || len(job.Artifacts) == 0 {
		return nil, err
	}
	files, err := f.admin.Workspace(f.ctx, id, 0)
	if err != nil {
		return nil, err
	}
	file, err := files.Open(f.ctx, trailFile)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	trail, err := io.ReadAll(file)
	if err == nil && (len(job.Artifacts) != 1 || job.Artifacts[0].SHA256 != fmt.Sprintf("%x", sha256.Sum256(trail))) {
		err = fmt.Errorf("job %s lists %+v, but holds %q", id, job.Artifacts, trail)
	}
	return trail, err
}

func (f *fleet) audit() {
	out, err := f.command(role{Is: "kraal"}, "audit", "verify", "--content", "--data", f.t.TempDir(), "--server", f.urls(nil)).CombinedOutput()
	if f.t.Logf("audit verify: %s", out); err != nil {
		f.t.Error(err)
	}
}
