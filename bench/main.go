// Bench measures Kraal beside its peers, on Linux. README.md gives the method.
//
// Every figure comes from a trial: one side of one row, in a process and a folder
// of its own, with servers that it starts, warms up and stops. A trial checks
// its work after the clock has stopped, and gives no figure if any is wrong.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"text/tabwriter"

	"github.com/kraal/kraal/sandbox"
)

// side is one system's part in a row. It returns its figure.
type side func(context.Context, *trial) (float64, error)

type row struct {
	name, unit, peerName string
	kraal, peer          side
}

const embedded = "Kraal, embedded"

func allRows() []row {
	return []row{
		{"real_rate", "jobs/s", "River + bubblewrap", realRate(openKraal), realRate(openRiver)},
		{"real_latency", "ms", "River + bubblewrap", realLatency(openKraal), realLatency(openRiver)},
		{"empty_rate", "jobs/s", "River", emptyRate(openKraal), emptyRate(openRiver)},
		{"batch_rate", "jobs/s", "River", batchRate(openKraal), batchRate(openRiver)},
		{"empty_latency", "ms", "River", emptyLatency(openKraal), emptyLatency(openRiver)},
		{"sandbox_start", "ms", "bubblewrap", kraalSandbox, bubblewrapSandbox},
		{"replay_rate", "events/s", "bare JetStream consumer", kraalReplay, bareReplay},
		{"idle_memory", "MB", "River + PostgreSQL", idleMemory(openKraal), idleMemory(openRiver)},
		{"cluster_real_rate", "jobs/s", embedded, realRate(openCluster), realRate(openKraal)},
		{"cluster_real_latency", "ms", embedded, realLatency(openCluster), realLatency(openKraal)},
		{"cluster_empty_rate", "jobs/s", embedded, emptyRate(openCluster), emptyRate(openKraal)},
		{"cluster_empty_latency", "ms", embedded, emptyLatency(openCluster), emptyLatency(openKraal)},
	}
}

func findRow(name string) (row, error) {
	var names []string
	for _, r := range allRows() {
		if r.name == name {
			return r, nil
		}
		names = append(names, r.name)
	}
	return row{}, fmt.Errorf("there is no row %q; choose from %s", name, strings.Join(names, ", "))
}

func main() {
	sandbox.Init(nil)
	// Signals stay caught until the end, so that a second Ctrl-C cannot cut the clean-up short.
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	var err error
	switch args := os.Args[1:]; {
	case len(args) == 2 && args[0] == "trial":
		err = runTrial(ctx, args[1])
	case len(args) == 2 && args[0] == "jetstream":
		err = serveJetStream(ctx, args[1])
	case len(args) == 2 && args[0] == "nats":
		err = serveNATS(ctx, args[1])
	case len(args) > 0 && args[0] == "paths":
		err = comparePaths(ctx, args[1:])
	case len(args) > 0 && args[0] == "million":
		err = compareSizes(ctx, args[1:])
	default:
		err = compare(ctx)
	}
	if err != nil {
		if ctx.Err() == nil {
			fmt.Fprintln(os.Stderr, "bench:", err)
		}
		os.Exit(1)
	}
}

type result struct {
	Kraal float64 `json:"kraal"`
	Peer  float64 `json:"peer"`
	Ratio float64 `json:"ratio"`
}

func compare(ctx context.Context) (err error) {
	var p plan
	rows := slices.DeleteFunc(allRows(), func(r row) bool { return r.peerName == embedded })
	flag.BoolFunc("cluster", "run the rows that put a cluster beside the embedded server", func(string) error {
		rows = slices.DeleteFunc(allRows(), func(r row) bool { return r.peerName != embedded })
		return nil
	})
	flag.Func("rows", "run only these `rows`, separated by commas", func(list string) error {
		rows = nil
		for name := range strings.SplitSeq(list, ",") {
			r, err := findRow(strings.TrimSpace(name))
			if err != nil {
				return err
			}
			rows = append(rows, r)
		}
		return nil
	})
	repeats := flag.Int("repeats", 0, "how many trials each median is taken from (default 3, or 1 for replay_rate and with --quick)")
	asJSON := flag.Bool("json", false, "print JSON")
	flag.BoolVar(&p.Quick, "quick", false, "do a tenth of the work: enough to see that it runs, too little to quote")
	flag.StringVar(&p.Profiles, "profile", "", "write CPU profiles of Kraal's timed work to this `folder`")
	flag.Parse()
	switch {
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q; choose rows with --rows", flag.Arg(0))
	case *repeats < 0:
		return errors.New("--repeats cannot be negative")
	case *repeats == 0 && p.Quick:
		*repeats = 1
	}

	if p.Root, err = os.MkdirTemp("", "kraal-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(p.Root)) }()
	if err := p.prepare(ctx); err != nil {
		return err
	}
	results := map[string]result{}
	for _, r := range rows {
		trials := cmp.Or(*repeats, 3)
		if r.name == "replay_rate" { // each of its trials repeats within itself
			trials = cmp.Or(*repeats, 1)
		}
		if results[r.name], err = measure(ctx, p, r, trials); err != nil {
			return err
		}
	}
	if *asJSON {
		return json.NewEncoder(os.Stdout).Encode(results)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "ROW\tKRAAL\tPEER\tUNIT\tRATIO\tAGAINST")
	for _, r := range rows {
		got := results[r.name]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%.2f\t%s\n", r.name, figure(got.Kraal), figure(got.Peer), r.unit, got.Ratio, r.peerName)
	}
	return table.Flush()
}

// measure runs a row's trials. The sides take turns to go first.
func measure(ctx context.Context, p plan, r row, repeats int) (result, error) {
	p.Row = r.name
	figures := map[string][]float64{}
	sides := []string{"peer", "kraal"}
	for range repeats {
		for _, p.Side = range sides {
			got, err := p.spawn(ctx)
			if err != nil {
				return result{}, fmt.Errorf("%s, %s: %w", p.Row, p.Side, err)
			}
			fmt.Fprintf(os.Stderr, "%-21s %-6s %s %s\n", p.Row, p.Side, figure(got), r.unit)
			figures[p.Side] = append(figures[p.Side], got)
		}
		slices.Reverse(sides)
	}
	kraal, peer := median(figures["kraal"]), median(figures["peer"])
	return result{kraal, peer, kraal / peer}, nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func figure(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}
