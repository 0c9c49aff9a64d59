// Package nodetest gives tests a real node that ends with the test. A test
// binary that runs steps must call node.Init first in its TestMain.
package nodetest

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/worker"
)

// Kraal is a node, and an admin's client that outlives its restarts.
type Kraal struct {
	*orchestrator.Client
	Node   *node.Node
	Config node.Config
	t      testing.TB
}

// Start starts a node on a new data folder.
func Start(t testing.TB, settings node.Settings) *Kraal {
	t.Helper()
	k := &Kraal{t: t, Config: node.Config{Data: t.TempDir(), Settings: settings, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))}}
	k.Restart(nil)
	t.Cleanup(k.stop)
	var err error
	k.Client, err = orchestrator.Connect(orchestrator.Options{Data: k.Config.Data})
	k.check(err)
	t.Cleanup(k.Close)
	return k
}

// Restart stops the node, calls between if it is not nil, and starts another.
func (k *Kraal) Restart(between func()) {
	k.t.Helper()
	if k.stop(); between != nil {
		between()
	}
	var err error
	k.Node, err = node.Start(context.Background(), k.Config)
	k.check(err)
}

func (k *Kraal) stop() {
	if k.Node != nil {
		k.check(k.Node.Close())
	}
}

// Work runs a worker that setup has given its handlers, until stop is called or
// the test ends.
func (k *Kraal) Work(config worker.Config, setup func(*worker.Worker)) (stop func()) {
	config.Dir, config.Logger = k.t.TempDir(), k.Config.Logger
	w := worker.New(k.Client, config)
	setup(w)
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error, 1)
	go func() { ended <- w.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			k.t.Error(err)
		}
	})
	k.t.Cleanup(stop)
	return stop
}

func (k *Kraal) check(err error) {
	k.t.Helper()
	if err != nil {
		k.t.Fatal(err)
	}
}
