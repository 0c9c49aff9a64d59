// Package node is a whole Kraal server: JetStream, the leader, the operations
// and a worker, on one data folder. On external NATS, several nodes share one
// log and take turns to lead. `kraal serve` is a node, and any Go program can
// embed one. It holds the settings and the wiring, and no rules.
package node

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"slices"
	"time"

	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// Config describes a node.
type Config struct {
	// Data is the data folder, found as by orchestrator.Options.
	Data string
	// Server makes the node one of a cluster's: the URLs of external NATS, with
	// commas between them. Creds is its credentials file, and CA a PEM file of
	// whom to trust. The data folder remembers all three.
	Server, Creds, CA string
	// Settings are usually those of ReadSettings.
	Settings Settings
	// Automatic makes the node stop soon after it has no clients and no work.
	Automatic bool
	// Passive makes a node that only reads a log which is already there. It runs
	// no job, timer or extension, and listens only on a free port on loopback.
	Passive bool
	// Environment is announced to clients, so that they can tell whether a node
	// started by them would differ.
	Environment string
	// Extensions are those that operators may enable.
	Extensions []extension.Extension
	Logger     *slog.Logger
	// Clock gives the leader the time. The default is time.Now.
	Clock func() time.Time
}

// Node is a running server.
type Node struct {
	config Config
	dir    datadir.Dir
	parts

	stopping context.Context // ends when the node is to stop; its cause says why
	stop     context.CancelCauseFunc
	undo     []func() error // in the order of starting
	done     chan struct{}
	err      error
}

var errAsked = errors.New("asked to stop")

// Start returns once the node is ready for clients. The context bounds only the
// start; the node then runs until Close, until a client stops it, or until it fails.
func Start(ctx context.Context, config Config) (*Node, error) {
	return start(ctx, config, (*Node).steps)
}

// withStore calls do with a node that has JetStream and its streams, and nothing else.
func withStore(ctx context.Context, config Config, do func(*Node) error) error {
	config.Settings.Listen = ""
	n, err := start(ctx, config, func(n *Node) []step {
		return []step{n.startJetStream, func(context.Context) error { return do(n) }}
	})
	if err != nil {
		return err
	}
	return n.Close()
}

// step starts one part of a node.
type step = func(context.Context) error

func start(ctx context.Context, config Config, steps func(*Node) []step) (*Node, error) {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	dir, err := datadir.Find(config.Data)
	if err != nil {
		return nil, err
	}
	if config.Passive {
		if err := dir.CheckLog(); err != nil {
			return nil, err
		}
		config.Settings.Listen, config.Settings.HTTP = "", "" // in a copy, these are the original's
	}
	if err := cmp.Or(config.Settings.validate(), dir.Create()); err != nil {
		return nil, err
	}
	n := &Node{config: config, dir: dir, done: make(chan struct{})}
	n.serving = make(chan struct{})
	n.stopping, n.stop = context.WithCancelCause(context.WithoutCancel(ctx))
	for _, step := range steps(n) {
		if err := step(ctx); err != nil {
			n.stop(err)
			return nil, errors.Join(err, n.unwind())
		}
	}
	go func() {
		defer close(n.done)
		<-n.stopping.Done()
		if cause := context.Cause(n.stopping); !errors.Is(cause, errAsked) {
			n.err = cause
		}
		n.err = errors.Join(n.err, n.unwind())
	}()
	return n, nil
}

// steps returns what starts the node, in order.
func (n *Node) steps() []step {
	if n.config.Passive {
		return []step{n.secure, n.startJetStream, n.startLeader, n.startService, n.openToTokens, n.announce}
	}
	return []step{
		n.secure, n.startJetStream, n.watchStorage, n.startLeader, n.startSeals,
		n.joinPeers, n.startService, n.installShipped, n.startMessaging, n.answerCallouts, n.startWorker, n.startHTTP, n.announce,
	}
}

// URL returns the node's NATS address.
func (n *Node) URL() string {
	if n.clustered() {
		return datadir.Redacted(n.cluster.Server)
	}
	return n.server.URL()
}

// Wait returns once the node has stopped, with the reason if it failed.
func (n *Node) Wait() error {
	<-n.done
	return n.err
}

// Close stops the node. Running jobs get Settings.ShutdownGrace to finish; the
// rest go on from their checkpoints at the next start.
func (n *Node) Close() error {
	n.stop(errAsked)
	return n.Wait()
}

func (n *Node) onClose(undo func() error) { n.undo = append(n.undo, undo) }

func (n *Node) unwind() (err error) {
	for _, undo := range slices.Backward(n.undo) {
		err = errors.Join(err, undo())
	}
	return err
}

// background runs a part until the node unwinds to it. If it fails, the node stops.
func (n *Node) background(run func(context.Context) error) {
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := run(ctx); err != nil && ctx.Err() == nil {
			n.stop(err)
		} else if err != nil && !errors.Is(err, context.Canceled) {
			n.config.Logger.Warn("while stopping", "error", err)
		}
	}()
	n.onClose(func() error {
		cancel()
		<-ended
		return nil
	})
}

// pause waits for d, and reports whether ctx has lasted.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// repeat returns a part that calls do at once, and again after each pause of d.
func repeat(d time.Duration, do func(context.Context)) func(context.Context) error {
	return func(ctx context.Context) error {
		for more := true; more; more = pause(ctx, d) {
			do(ctx)
		}
		return nil
	}
}

func (n *Node) announce(context.Context) error {
	n.onClose(n.dir.Withdraw)
	if n.config.Automatic {
		n.background(n.stopWhenIdle)
	}
	return n.dir.Announce(datadir.Server{
		URL: n.URL(), HTTP: n.httpURL, Certificate: n.certificate, PID: os.Getpid(), Clustered: n.clustered(),
		Automatic: n.config.Automatic, Passive: n.config.Passive, Environment: n.config.Environment, Sandbox: n.config.Settings.Sandbox,
	})
}
