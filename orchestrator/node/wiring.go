package node

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/json"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/library/builtin"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/orchestrator/internal/front"
	"github.com/kraal/kraal/orchestrator/internal/leader"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/orchestrator/internal/secrets"
	"github.com/kraal/kraal/orchestrator/internal/service"
	"github.com/kraal/kraal/orchestrator/worker"
)

// parts are set by the start functions below, in this order.
type parts struct {
	tls         *tls.Config // nil without TLS
	certificate []byte
	server      *embedded.Server
	name        string // the same at every start on this data folder
	conn        *nats.Conn
	js          jetstream.JetStream
	projection  *projection.Projection
	leader      *leader.Leader
	extensions  *extension.Host // find their adapters with extension.Adapters
	httpURL     string
	httpOpen    atomic.Int64 // connections
	httpEver    atomic.Uint64
	service     *service.Service
	serving     chan struct{} // closed once the service is ready
}

func (n *Node) startJetStream(ctx context.Context) (err error) {
	n.server, err = embedded.Start(ctx, embedded.Config{
		Dir: string(n.dir), Lock: n.dir.Lock(), Listen: n.config.Settings.Listen, Logger: n.config.Logger,
		TLS: n.tls, Token: n.admit,
		Users: func() ([]embedded.User, error) {
			if err := n.dir.Withdraw(); err != nil {
				return nil, err
			}
			return users(n.dir)
		},
	})
	if err != nil {
		return err
	}
	n.onClose(n.server.Close)
	creds, err := datadir.ReadCredentials(n.dir.Credentials(nodeRole))
	if err != nil {
		return err
	}
	n.name = "node-" + strings.ToLower(creds.Public[len(creds.Public)-6:])
	options := append(creds.Options(), nats.InProcessServer(n.server), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))
	if n.conn, err = nats.Connect("", options...); err != nil {
		return err
	}
	n.onClose(n.disconnect)
	if n.js, err = jetstream.New(n.conn); err != nil {
		return err
	}
	return stream.Create(ctx, n.js)
}

// disconnect first lets the intake store the requests that it has been sent.
func (n *Node) disconnect() error {
	defer n.conn.Close()
	handled := make(chan struct{})
	if n.conn.FlushTimeout(time.Second) == nil && n.conn.Barrier(func() { close(handled) }) == nil {
		<-handled
		_ = n.conn.FlushTimeout(time.Second) // nothing more can be done for them
	}
	return nil
}

func (n *Node) startLeader(ctx context.Context) (err error) {
	schema := api.NewSchema()
	log := stream.NewLog(n.js, schema)
	if n.config.Passive {
		log = stream.NewLog(unwritable{n.js}, schema)
	}
	if n.projection, err = projection.Open(ctx, log, n.dir.Index(), n.config.Logger); err != nil {
		return err
	}
	n.onClose(n.projection.Close)
	n.background(func(ctx context.Context) error { n.projection.Run(ctx); return nil })
	n.leader = leader.New(leader.Config{
		Log: log, Schema: schema, Projection: n.projection, Rules: n.config.Settings.rules(),
		Revoked: func(worker string, claim api.ClaimID) {
			if data, err := json.Marshal(claim); err == nil {
				_ = n.conn.Publish(api.RevokedSubject(worker), data) // or it learns at its next renewal
			}
		},
	})
	if n.config.Passive {
		if err = n.projection.CatchUp(ctx); err == nil {
			n.background(func(ctx context.Context) error { return n.leader.Run(ctx, func() {}) })
		}
		return err
	}
	leading, lead := context.WithCancel(ctx)
	defer lead()
	n.background(func(ctx context.Context) error { return n.leader.Run(ctx, lead) })
	select {
	case <-leading.Done():
		return ctx.Err()
	case <-n.stopping.Done():
		return context.Cause(n.stopping)
	}
}

func (n *Node) startService(ctx context.Context) error {
	const keyName = "secrets.key"
	err := n.dir.EnsureKey(keyName, func() ([]byte, error) {
		key := make([]byte, secrets.KeySize)
		_, err := rand.Read(key)
		return key, err
	})
	if err != nil {
		return err
	}
	key, err := os.ReadFile(n.dir.Key(keyName))
	if err != nil {
		return err
	}
	store, err := secrets.New(n.js, key)
	if err != nil {
		return err
	}
	if n.extensions, err = extension.NewHost(n.config.Logger, n.config.Extensions...); err != nil {
		return err
	}
	n.onClose(n.extensions.Close)
	operations := service.New(service.Config{
		Leader: n.leader, Projection: n.projection, Store: stream.NewBlobs(n.js), Secrets: store, Node: &host{node: n},
		Notary: notary{n}, Extensions: n.extensions, TokenKey: key, MaxRate: n.config.Settings.MaxRate,
	})
	n.service = operations
	if !n.config.Passive {
		operations.StartExtensions(ctx)
		n.serveModels(operations, n.config.Settings.Models, ModelProviders(n.extensions))
		n.sweepDaily(operations)
	}
	served, err := front.ServeNATS(n.conn, operations)
	if err == nil {
		n.onClose(served.Close)
	}
	return err
}

// trustSelf returns nil if the node has no TLS.
func (n *Node) trustSelf() *tls.Config {
	if n.tls == nil {
		return nil
	}
	return datadir.Pinned(func() []byte { return n.certificate })
}

// connect returns a client of this node, before it is announced.
func (n *Node) connect(role api.Role) (*orchestrator.Client, error) {
	return orchestrator.Connect(orchestrator.Options{Data: string(n.dir), Server: n.URL(), Creds: n.dir.Credentials(role), TLS: n.trustSelf()})
}

// installShipped installs this binary's plugins, if they are new to the log.
func (n *Node) installShipped(ctx context.Context) error {
	client, err := n.connect(api.Admin)
	if err != nil {
		return err
	}
	defer client.Close()
	_, err = load.AddFS(ctx, client.As(leader.Actor).Library(), builtin.Plugins(), "builtin", load.Options{Shipped: true})
	return err
}

func (n *Node) startWorker(context.Context) error {
	client, err := n.connect(api.Admin) // whose key reaches the blob store without a relay
	if err != nil {
		return err
	}
	n.onClose(func() error { client.Close(); return nil })
	settings := n.config.Settings
	w := worker.New(client, worker.Config{
		Name: n.name, Slots: settings.Slots, Dir: n.dir.Work(), Drain: time.Duration(settings.ShutdownGrace), Logger: n.config.Logger,
	})
	if err := w.RunSteps(settings.SandboxConfig(string(n.dir))); err != nil {
		return err
	}
	if err := RunModels(w, settings.Models, ModelProviders(n.extensions)); err != nil {
		return err
	}
	n.background(w.Run)
	return nil
}
