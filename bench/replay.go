package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/audit"
)

// history starts a Kraal server, and fills its log by running empty jobs.
func history(ctx context.Context, t *trial) (*orchestrator.Client, error) {
	k, err := startKraal(ctx, t, workload{})
	if err != nil {
		return nil, err
	}
	return k.client, inBatches(ctx, k, 0, t.size(100_000))
}

// kraalReplay times what `kraal audit verify` does, after a first pass to warm up.
func kraalReplay(ctx context.Context, t *trial) (float64, error) {
	client, err := history(ctx, t)
	if err != nil {
		return 0, err
	}
	var verdict audit.Verdict
	verify := func() (err error) {
		if verdict, err = audit.Verify(ctx, client); err == nil && !verdict.OK {
			return verdict.Error
		}
		return err
	}
	if err := verify(); err != nil {
		return 0, err
	}
	return t.rate(int(verdict.Events), verify)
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
	return t.rate(len(lines), read)
}

// historyLines returns the events of a history as they are stored, and stops its server.
func historyLines(ctx context.Context, t *trial) (lines [][]byte, err error) {
	client, err := history(ctx, t)
	if err != nil {
		return nil, err
	}
	end, err := client.Log().End(ctx)
	if err != nil {
		return nil, err
	}
	_, err = client.Log().Replay(ctx, events.Head{}, end, func(f *events.Frame, _ events.Head) error {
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
