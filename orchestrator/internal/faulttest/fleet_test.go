package faulttest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
)

// machine is a role, the process that has it now, and its line.
type machine struct {
	role role
	line line
	*process
}

// caller is a client. Its machine has no process but the test's own.
type caller struct {
	*orchestrator.Client
	machine *machine
}

// fleet is three NATS servers, two nodes, three workers and three clients.
type fleet struct {
	*rig
	members              [clustertest.Size]clustertest.Member
	nats, nodes, workers []*machine
	callers              []*caller
	// admin has no line that could be cut, but suffers NATS's faults like any client.
	admin *orchestrator.Client
}

func startFleet(r *rig) *fleet {
	f := &fleet{rig: r, members: clustertest.Plan(r.t)}
	f.startNATS()
	f.nodes, f.workers = f.startMachines("node", 2), f.startMachines("worker", 3)
	if r.t.Failed() {
		r.t.FailNow()
	}
	for i := range f.workers {
		m := &machine{role: role{Name: fmt.Sprint("client-", i)}}
		f.callers = append(f.callers, &caller{f.connect(f.urls(&m.line)), m})
	}
	f.admin = f.connect(f.urls(nil))
	return f
}

func (f *fleet) startNATS() {
	for range f.members {
		f.nats = append(f.nats, new(machine))
	}
	// Gossip leads nowhere, or the servers would find ways around the proxies.
	nowhere := f.listen(func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) })
	for i, member := range f.members {
		for j, peer := range f.members {
			if j != i {
				member.Peers[j] = f.proxy(peer.Route, io.Copy, &f.nats[i].line, &f.nats[j].line)
			}
		}
		member.Gossip = nowhere
		f.nats[i].role = role{Is: "nats", Name: member.Name, Config: member.Config()}
		f.boot(f.nats[i])
	}
	for _, m := range f.nats {
		m.ready()
	}
}

func (f *fleet) startMachines(is string, n int) (machines []*machine) {
	for i := range n {
		m := new(machine)
		m.role = role{Is: is, Name: fmt.Sprint(is, "-", i), Dir: f.t.TempDir(), Server: f.urls(&m.line)}
		f.boot(m)
		machines = append(machines, m)
	}
	for _, m := range machines {
		m.ready()
	}
	return machines
}

func (f *fleet) boot(m *machine) { m.process = f.start(m.role.Name, f.command(m.role)) }

// urls returns the way to every NATS server over a line, or else directly.
func (f *fleet) urls(l *line) string {
	var urls []string
	for _, member := range f.members {
		if l != nil {
			member.Listen = f.proxy(member.Listen, l.deliver, l)
		}
		urls = append(urls, "nats://"+member.Listen)
	}
	return strings.Join(urls, ",")
}

func (f *fleet) connect(urls string) *orchestrator.Client {
	client, err := orchestrator.Connect(orchestrator.Options{Data: f.t.TempDir(), Server: urls})
	if err != nil {
		f.t.Fatal(err)
	}
	f.t.Cleanup(client.Close)
	return client
}

// leaders are the node that leads, the other one, and the NATS server that leads the log.
type leaders struct{ node, standby, nats *machine }

// awaitWhole waits until the fleet could lose any one machine.
func (f *fleet) awaitWhole() leaders {
	found := leaders{f.nodes[0], f.nodes[1], f.nats[0]}
	for _, m := range f.nats {
		m.ready()
	}
	js := must(jetstream.New(f.admin.Conn()))
	for _, name := range []string{stream.BlobStream, stream.LogStream} {
		f.await("three replicas of "+name, func(ctx context.Context) error {
			s, err := js.Stream(ctx, name)
			if err != nil {
				return err
			}
			group := s.CachedInfo().Cluster
			leader := slices.IndexFunc(f.nats, func(m *machine) bool { return m.role.Name == group.Leader })
			if leader < 0 || len(group.Replicas) != 2 || !group.Replicas[0].Current || !group.Replicas[1].Current {
				return errors.New("they have no leader, or one lags")
			}
			found.nats = f.nats[leader]
			return nil
		})
	}
	f.await("a leader and a standby", func(ctx context.Context) error {
		nodes, err := orchestrator.Call(ctx, f.admin, api.ListNodes, api.None{})
		if err != nil || len(nodes) != 2 || nodes[0].Leading == nodes[1].Leading {
			return errors.Join(err, fmt.Errorf("the nodes are %+v", nodes))
		}
		if nodes[0].Leading != (nodes[0].Name == found.node.role.Name) {
			found.node, found.standby = found.standby, found.node
		}
		return nil
	})
	return found
}
