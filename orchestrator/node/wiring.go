package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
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
	httpParts
	tls         *tls.Config // nil without TLS
	certificate []byte
	cluster     datadir.Cluster
	server      *embedded.Server // nil in a cluster
	creds       datadir.Credentials
	name        string // the same at every start on this data folder
	conn        *nats.Conn
	js          jetstream.JetStream
	full        atomic.Pointer[problem.Error] // why external NATS has no room for new jobs
	projection  *projection.Projection
	leader      *leader.Leader
	seat        *leader.Seat // in a cluster
	office      office
	peer        *orchestrator.Client // with which a standby calls the leader
	extensions  *extension.Host      // find their adapters with extension.Adapters
	service     *service.Service
	serving     chan struct{} // closed once the service is ready
}

func (n *Node) startJetStream(ctx context.Context) error {
	release, err := n.dir.Take(ctx)
	if err != nil {
		return err
	}
	n.onClose(release)
	if err = n.findCluster(); err != nil {
		return err
	} else if n.clustered() {
		err = n.dialCluster()
	} else {
		err = n.embed(ctx)
	}
	if err != nil {
		return err
	}
	n.onClose(n.disconnect)
	n.name = cmp.Or(n.config.Settings.Name, n.name)
	if n.js, err = stream.Open(n.conn); err != nil {
		return err
	}
	if err := stream.Create(ctx, n.js); err != nil || !n.clustered() {
		return err
	}
	return n.dir.Join(n.cluster)
}

// embed starts a NATS server in this process, and connects to it.
func (n *Node) embed(ctx context.Context) error {
	users, err := n.users()
	if err != nil {
		return err
	}
	n.server, err = embedded.Start(ctx, embedded.Config{
		Dir: string(n.dir), Listen: n.config.Settings.Listen, Logger: n.config.Logger, TLS: n.tls, Token: n.admit, Users: users,
	})
	if err != nil {
		return err
	}
	n.onClose(n.server.Close)
	if n.creds, err = datadir.ReadCredentials(n.dir.Credentials(api.Node)); err != nil {
		return err
	}
	n.name = "node-" + strings.ToLower(n.creds.Public[len(n.creds.Public)-6:])
	n.conn, err = nats.Connect("", append(n.creds.Options(), nats.InProcessServer(n.server), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond))...)
	return err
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

func (n *Node) startService(ctx context.Context) error {
	key, err := n.ensureKey(ctx, secrets.KeyName, func() ([]byte, error) {
		key := make([]byte, secrets.KeySize)
		_, err := rand.Read(key)
		return key, err
	})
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
	n.service = service.New(service.Config{
		Leader: n.leader, Projection: n.projection, Store: stream.NewBlobs(n.js), Secrets: store, Node: &host{node: n},
		Notary: notary{n}, Extensions: n.extensions, TokenKey: key, MaxRate: n.config.Settings.MaxRate,
	})
	if !n.config.Passive {
		n.service.StartExtensions(ctx)
		n.serveModels()
		n.sweepDaily()
	}
	return n.serveCommands()
}

// serveCommands answers NATS clients whenever the node leads.
func (n *Node) serveCommands() error {
	if !n.clustered() {
		served, err := front.ServeNATS(n.conn, n.service)
		if err == nil {
			n.onClose(served.Close)
		}
		return err
	}
	n.background(repeat(api.ReportEvery, n.reportToLeader))
	n.whileLeading(func(ctx context.Context) error {
		served, err := front.ServeNATS(n.conn, n.service)
		if err != nil {
			return err
		}
		<-ctx.Done()
		return served.Close()
	})
	return nil
}

// connect returns a client of this node, before it is announced.
func (n *Node) connect(role api.Role) (*orchestrator.Client, error) {
	if n.clustered() {
		return orchestrator.Connect(orchestrator.Options{Data: string(n.dir), Role: role})
	}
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
