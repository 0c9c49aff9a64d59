package node

import (
	"cmp"
	"context"
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
)

// clustered reports whether the node is one of several on external NATS.
func (n *Node) clustered() bool { return n.cluster.Server != "" }

// findCluster settles where the log is: on the cluster that the config names, or
// else on the one that the data folder has joined, or else in the folder.
func (n *Node) findCluster() (err error) {
	if n.cluster, err = n.dir.Cluster(); err != nil || n.config.Server == "" {
		return err
	} else if n.dir.HasLog() {
		return problem.New(problem.Conflict, "%s holds a log of its own", n.dir).
			WithHint("name a new folder with --data; `kraal backup` and `kraal restore --server` move a log to a cluster")
	}
	host, _ := os.Hostname() // the name is only less telling without it
	name := cmp.Or(n.cluster.Node, strings.ToLower(cmp.Or(host, "node")+"-"+rand.Text()[:4]))
	n.cluster = datadir.Cluster{Server: n.config.Server, Creds: n.config.Creds, CA: n.config.CA, Node: name}
	for _, path := range []*string{&n.cluster.Creds, &n.cluster.CA} {
		if *path != "" && err == nil {
			*path, err = filepath.Abs(*path)
		}
	}
	return err
}

// dialCluster connects to external NATS.
func (n *Node) dialCluster() (err error) {
	if n.config.Settings.Listen != "" {
		return problem.New(problem.Invalid, "a cluster's node does not listen for NATS clients").WithHint("leave listen out, and give them the cluster's address")
	}
	n.creds = datadir.Credentials{Role: api.Node}
	if n.cluster.Creds != "" {
		if n.creds, err = datadir.ReadCredentials(n.cluster.Creds); err != nil {
			return err
		} else if n.creds.Role = cmp.Or(n.creds.Role, api.Node); n.creds.Role != api.Node {
			return problem.New(problem.Forbidden, "%s admits in the role %s, which may not write the log", n.cluster.Creds, n.creds.Role).
				WithHint("give the node.creds that `kraal cluster init` made")
		}
	}
	trust, err := datadir.Authority(n.cluster.CA)
	if err != nil {
		return err
	}
	n.conn, err = nats.Connect(n.cluster.Server, append(n.creds.Options(),
		func(o *nats.Options) error { o.TLSConfig = trust; return nil },
		nats.Name(n.cluster.Node), nats.MaxReconnects(-1), nats.ReconnectWait(50*time.Millisecond), nats.IgnoreAuthErrorAbort(),
		// A server that hangs closes no connection.
		nats.Timeout(time.Second), nats.PingInterval(time.Second), nats.MaxPingsOutstanding(2),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { n.config.Logger.Warn("nats", "error", err) }),
	)...)
	if err != nil {
		return problem.New(problem.Unavailable, "cannot connect to NATS: %v", err).WithHint("check --server, and give the node's credentials with --creds")
	}
	if err := n.checkConnection(); err != nil {
		n.conn.Close()
		return err
	}
	n.name = n.cluster.Node
	return nil
}

func (n *Node) checkConnection() error {
	const payload = 1 << 20
	if n.conn.MaxPayload() < payload {
		return problem.New(problem.Invalid, "NATS takes messages of only %d KiB", n.conn.MaxPayload()>>10).WithHint("set its max_payload to 1MB or more")
	}
	if enabled, _ := n.conn.ConnectedServerJetStream(); !enabled {
		return problem.New(problem.Invalid, "the NATS server %s has no JetStream", n.conn.ConnectedServerName()).WithHint("give its configuration a jetstream block")
	}
	host, _, _ := net.SplitHostPort(n.conn.ConnectedAddr())
	if _, plain := n.conn.TLSConnectionState(); plain != nil && !n.config.Settings.AllowPlainText && !net.ParseIP(host).IsLoopback() {
		return problem.New(problem.Invalid, "NATS at %s has no TLS, so secrets and files would travel in plain text", host).
			WithHint("give NATS a certificate, or set allow_plain_text in kraal.yaml on a network that you trust")
	}
	if !n.conn.AuthRequired() {
		n.config.Logger.Warn("NATS admits anyone, who can then read secrets and write the log; see `kraal cluster init`")
	} else if n.creds.Seed == "" {
		n.config.Logger.Warn("without --creds, whoever can read NATS's disks can decrypt secrets and sign seals; see `kraal cluster init`")
	}
	return nil
}

// joinPeers opens the client with which a standby calls the leader.
func (n *Node) joinPeers(context.Context) (err error) {
	if !n.clustered() {
		return nil
	}
	if n.peer, err = n.connect(api.Node); err != nil {
		return err
	}
	n.onClose(func() error { n.peer.Close(); return nil })
	return nil
}

func (n *Node) reportToLeader(ctx context.Context) {
	if !n.leading() {
		_, _ = orchestrator.Call(ctx, n.peer, api.ReportNode, n.describe()) // the next report makes up for it
	}
}

func (n *Node) describe() api.NodeInfo {
	return api.NodeInfo{Name: n.name, Version: Version(), Full: n.checkDisk() != nil, Events: n.projection.Head().Events}
}

// shouldYield reports whether this leader's disk is full, and a standby's is not.
func (n *Node) shouldYield(ctx context.Context) bool {
	if !n.isServing() || n.checkDisk() == nil {
		return false
	}
	reply, _ := n.service.Call(ctx, ownCall(), api.ListNodes.Name, nil) // with no answer, it stays
	nodes, _ := reply.([]api.NodeInfo)
	return slices.ContainsFunc(nodes, func(node api.NodeInfo) bool { return !node.Full })
}
