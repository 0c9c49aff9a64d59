package faulttest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/worker"
)

const probeKind = "probe"

// storm deals faults, and times the outages that they cause.
type storm struct {
	*fleet
	seed    uint64
	maxHold time.Duration

	mu      sync.Mutex
	counts  map[string]int
	outages map[string][]outage
}

// outage is the longest that a new job took to be done, while a fault lasted and
// while it was being mended.
type outage struct{ during, after time.Duration }

// newStorm starts the worker that runs probes. Only central faults reach it.
func newStorm(f *fleet, seed uint64, maxHold time.Duration) *storm {
	w := worker.New(f.connect(f.urls(nil)), worker.Config{Name: "prober", Dir: f.t.TempDir()})
	worker.Handle(w, probeKind, func(context.Context, *worker.Job, any) (any, error) { return nil, nil })
	var working sync.WaitGroup
	working.Go(func() { f.fail("the prober has stopped: %v", w.Run(f.ctx)) })
	f.t.Cleanup(working.Wait)
	return &storm{fleet: f, seed: seed, maxHold: maxHold, counts: map[string]int{}, outages: map[string][]outage{}}
}

// run deals n faults in rounds: a central one, two on workers and one on a client.
// Each kind comes in turn. The seed picks victims, moments and durations.
func (s *storm) run(n int) {
	rng := rand.New(rand.NewPCG(s.seed, 1<<63))
	var lanes sync.WaitGroup
	defer lanes.Wait()
	lane := func(m *machine) chan<- func(*machine) {
		queue := make(chan func(*machine), n)
		lanes.Go(func() {
			for strike := range queue {
				strike(m)
			}
		})
		return queue
	}
	var workers, clients []chan<- func(*machine)
	for i := range s.workers {
		workers, clients = append(workers, lane(s.workers[i])), append(clients, lane(s.callers[i].machine))
		defer close(workers[i])
		defer close(clients[i])
	}
	aside := func(lanes []chan<- func(*machine), faults []fault, turn int) {
		fault := faults[turn%len(faults)]
		delay, hold := time.Duration(rng.Int64N(int64(time.Second))), s.drawHold(fault, rng)
		lanes[rng.IntN(len(lanes))] <- func(m *machine) {
			if sleep(s.ctx, delay); s.ctx.Err() == nil {
				mend := s.strike(fault, m)
				sleep(s.ctx, hold)
				mend()
			}
		}
	}
	const perRound = 4
	for round := 0; round*perRound < n && s.ctx.Err() == nil; round++ {
		aside(workers, workerFaults(), 2*round)
		aside(workers, workerFaults(), 2*round+1)
		aside(clients, clientFaults(), round)
		s.central(centralFaults()[round%len(centralFaults())], rng)
	}
}

func (s *storm) drawHold(f fault, rng *rand.Rand) time.Duration {
	return time.Duration(float64(min(f.hold, s.maxHold)) * (1 + rng.Float64()) / 2)
}

func (s *storm) strike(f fault, victims ...*machine) (mend func()) {
	s.mu.Lock()
	s.counts[f.name]++
	s.mu.Unlock()
	var mends []func()
	for _, m := range victims {
		s.note("FAULT %s: %s", f.name, m.role.Name)
		mends = append(mends, f.blow(s.fleet, m))
	}
	return func() {
		for i, mend := range mends {
			s.note("MEND %s: %s", f.name, victims[i].role.Name)
			mend()
		}
	}
}

// central strikes a fleet that is whole, and leaves it whole.
func (s *storm) central(f fault, rng *rand.Rand) {
	leading := s.awaitWhole()
	s.note("%s leads, and %s leads the log", leading.node.role.Name, leading.nats.role.Name)
	hold := s.drawHold(f, rng)
	mend := s.strike(f, f.aim(s.fleet, leading, rng)...)
	if hold == 0 { // nothing can work until it is mended
		mend()
		mend = func() {}
	}
	var o outage
	o.during = s.probeWhile(func() { sleep(s.ctx, hold) })
	o.after = s.probeWhile(func() {
		mend()
		s.awaitWhole()
	})
	s.note("OUTAGE %s: %.1fs, and %.1fs after", f.name, o.during.Seconds(), o.after.Seconds())
	s.outages[f.name] = append(s.outages[f.name], o)
}

// probeWhile runs one job after another for as long as work lasts, and returns
// the longest that one took from its submission until its end was known.
func (s *storm) probeWhile(work func()) (longest time.Duration) {
	working, done := context.WithCancel(s.ctx)
	var probing sync.WaitGroup
	probing.Go(func() {
		for again := true; again; again = working.Err() == nil {
			longest = max(longest, s.probe())
			sleep(working, 100*time.Millisecond)
		}
	})
	work()
	done()
	probing.Wait()
	return longest
}

func (s *storm) probe() time.Duration {
	start := time.Now()
	ctx, cancel := context.WithTimeout(s.ctx, patience)
	defer cancel()
	job, err := s.admin.Submit(ctx, api.Request{Kind: probeKind, Agent: "prober"})
	submitted := time.Since(start)
	if err == nil {
		job, err = s.admin.Wait(ctx, job.ID)
	}
	took := time.Since(start)
	if err != nil || job.Status != api.Succeeded {
		s.fail("work has not resumed after %s: the probe is %q: %v", took, job.Status, err)
	} else if took > time.Second {
		s.note("probe %s was acknowledged after %.1fs, claimed after %.1fs, done after %.1fs, and known after %.1fs",
			job.ID, submitted.Seconds(), job.StartedAt.Sub(start).Seconds(), job.FinishedAt.Sub(start).Seconds(), took.Seconds())
	}
	return took
}

// report is a table of the faults, with the seconds until work resumed.
func (s *storm) report() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "FAULT\tTIMES\tMEDIAN\tWORST\tWORST ONCE MENDED")
	for _, name := range slices.Sorted(maps.Keys(s.counts)) {
		var during, after []float64
		for _, o := range s.outages[name] {
			during, after = append(during, o.during.Seconds()), append(after, o.after.Seconds())
		}
		slices.Sort(during)
		if n := len(during); n > 0 {
			fmt.Fprintf(table, "%s\t%d\t%.1fs\t%.1fs\t%.1fs\n", name, n, (during[(n-1)/2]+during[n/2])/2, during[n-1], slices.Max(after))
		} else {
			fmt.Fprintf(table, "%s\t%d\t\t\t\n", name, s.counts[name])
		}
	}
	_ = table.Flush() // into memory
	return text.String()
}
