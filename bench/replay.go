package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/procfs"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/audit"
)

const (
	// replayJobs make three events each.
	replayJobs = 1_000_000
	// replayBacklog bounds the unfinished jobs, which a replay does hold in memory,
	// so that the two sizes differ only in finished ones.
	replayBacklog = 10_000
)

// kraalReplay times `kraal audit verify`. It warms up on a tenth of the history,
// and reports the command's peak memory at both sizes.
func kraalReplay(ctx context.Context, t *trial) (rate float64, err error) {
	k, err := startKraal(ctx, t, workload{})
	if err != nil {
		return 0, err
	}
	jobs := 0
	for _, size := range []int{t.size(replayJobs / 10), t.size(replayJobs)} {
		for ; jobs < size; jobs = min(jobs+replayBacklog, size) {
			if err := inBatches(ctx, k, jobs, min(jobs+replayBacklog, size)); err != nil {
				return 0, err
			}
		}
		var most uint64
		rate, err = medianRate(func() (int, error) {
			verdict, peak, err := runVerify(ctx, t, k.data)
			most = max(most, peak)
			return int(verdict.Events), err
		})
		if err != nil {
			return 0, err
		}
		fmt.Fprintf(os.Stderr, "%-21s %-6s %d MB at most, for %d finished jobs\n", t.Row, t.Side, most/1e6, jobs)
	}
	return rate, nil
}

// medianRate times three passes over one history, which takes far longer to make than to read.
func medianRate(pass func() (events int, _ error)) (float64, error) {
	var rates []float64
	for range 3 {
		start := time.Now()
		events, err := pass()
		if err != nil {
			return 0, err
		}
		rates = append(rates, float64(events)/time.Since(start).Seconds())
	}
	return median(rates), nil
}

// runVerify returns a sound verdict, and the command's peak resident bytes. Those
// come from /proc, since the figure that wait gives starts from the parent's.
func runVerify(ctx context.Context, t *trial, data string) (verdict audit.Verdict, peak uint64, err error) {
	var out bytes.Buffer
	cmd := exec.CommandContext(ctx, t.binary(), "audit", "verify", "--json", "--data", data)
	cmd.Stdout = &out // which names any failure; stderr has only progress
	if err := cmd.Start(); err != nil {
		return verdict, 0, err
	}
	ended := make(chan error, 1)
	go func() { ended <- cmd.Wait() }()
	for ticks := time.Tick(20 * time.Millisecond); ; {
		select {
		case <-ticks:
			if process, err := procfs.NewProc(cmd.Process.Pid); err == nil { // or else it has ended
				status, _ := process.NewStatus()
				peak = max(peak, status.VmHWM)
			}
		case err := <-ended:
			if err = errors.Join(err, json.Unmarshal(out.Bytes(), &verdict)); err != nil || !verdict.OK {
				return verdict, 0, errors.Join(err, fmt.Errorf("kraal audit verify said %s", &out))
			}
			return verdict, peak, nil
		}
	}
}

// bareReplay puts a log's events in a plain stream, one to a message, and times
// reading them back undecoded, after a first pass to warm up.
func bareReplay(ctx context.Context, t *trial) (float64, error) {
	lines, err := historyLines(ctx, t)
	if err != nil {
		return 0, err
	}
	stream, err := fillStream(ctx, t, lines)
	if err != nil {
		return 0, err
	}
	read := func() error {
		consumer, err := stream.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{})
		if err != nil {
			return err
		}
		done, next, intact := make(chan struct{}), 0, true
		consuming, err := consumer.Consume(func(msg jetstream.Msg) {
			intact = intact && len(msg.Data()) == len(lines[next])
			if next++; next == len(lines) {
				close(done)
			}
		}, jetstream.PullMaxMessages(10_000))
		if err != nil {
			return err
		}
		defer consuming.Stop()
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-done:
		}
		if !intact {
			return errors.New("the messages read are not those that were stored")
		}
		return nil
	}
	if err := read(); err != nil {
		return 0, err
	}
	return medianRate(func() (int, error) { return len(lines), read() })
}

// historyLines returns the events of a history as they are stored, and stops its server.
func historyLines(ctx context.Context, t *trial) (lines [][]byte, err error) {
	k, err := startKraal(ctx, t, workload{})
	if err == nil {
		err = inBatches(ctx, k, 0, t.size(replayJobs))
	}
	if err != nil {
		return nil, err
	}
	end, err := k.client.Log().End(ctx)
	if err != nil {
		return nil, err
	}
	err = k.client.Log().Scan(ctx, events.Head{}, end, func(f *events.Frame, _ events.Head) error {
		lines = slices.AppendSeq(lines, bytes.Lines(bytes.Clone(f.Body)))
		return nil
	})
	return lines, errors.Join(err, t.stopAll())
}

func fillStream(ctx context.Context, t *trial, lines [][]byte) (jetstream.Stream, error) {
	stdout, err := t.serve(exec.Command(self, "jetstream", t.dir), nil)
	if err != nil {
		return nil, err
	}
	var url string
	if _, err := fmt.Fscan(stdout, &url); err != nil {
		return nil, err
	}
	conn, err := nats.Connect(url)
	if err != nil {
		return nil, err
	}
	t.onStop(func() error { conn.Close(); return nil })
	js, err := jetstream.New(conn)
	if err != nil {
		return nil, err
	}
	stream, err := js.CreateStream(ctx, jetstream.StreamConfig{Name: "events", Storage: jetstream.FileStorage})
	if err != nil {
		return nil, err
	}
	for i, line := range lines {
		if (len(lines)-i)%1000 == 1 { // wait for the server now and then, and at the end
			_, err = js.Publish(ctx, "events", line)
		} else {
			err = conn.Publish("events", line)
		}
		if err != nil {
			return nil, err
		}
	}
	return stream, nil
}

// serveJetStream runs a NATS server with default settings, and prints its URL.
func serveJetStream(ctx context.Context, dir string) error {
	s, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: server.RANDOM_PORT, JetStream: true, StoreDir: dir, NoSigs: true})
	if err != nil {
		return err
	}
	s.Start()
	defer s.Shutdown()
	if !s.ReadyForConnections(30 * time.Second) {
		return errors.New("the NATS server did not start")
	}
	fmt.Println(s.ClientURL())
	<-ctx.Done()
	return nil
}
