// Package clustertest gives tests a real JetStream cluster of three servers on
// loopback, which sync every write and end with the test.
package clustertest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Size is how many servers a cluster has.
const Size = 3

// Cluster is three servers in this process.
type Cluster struct {
	// Servers holds each server as it was last started.
	Servers [Size]*server.Server
	members [Size]Member
	t       testing.TB
}

// Start returns a cluster that is ready to place three replicas. It asks for no
// credentials, unless extra says otherwise: that text ends every server's
// configuration file.
func Start(t testing.TB, extra ...string) *Cluster {
	t.Helper()
	c := &Cluster{t: t, members: Plan(t)}
	for i := range Size {
		c.members[i].Extra = strings.Join(extra, "\n")
	}
	for i := range Size {
		c.start(i)
	}
	c.await()
	return c
}

// URL returns the servers' addresses, with commas between them.
func (c *Cluster) URL() string {
	var urls []string
	for _, member := range c.members {
		urls = append(urls, "nats://"+member.Listen)
	}
	return strings.Join(urls, ",")
}

// Stop shuts a server down. It hands over what it leads, as a crash would not.
func (c *Cluster) Stop(i int) { stop(c.Servers[i]) }

// Restart starts a server anew on its address and folder, and waits until the
// running servers are ready.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	c.start(i)
	c.await()
}

func (c *Cluster) start(i int) {
	c.t.Helper()
	s, err := New(c.members[i].Config())
	if err != nil {
		c.t.Fatal(err)
	}
	s.Start()
	c.Servers[i] = s
	c.t.Cleanup(func() { stop(s) })
}

func stop(s *server.Server) {
	s.Shutdown()
	s.WaitForShutdown()
}

// await waits for a leader that has heard from every running server.
func (c *Cluster) await() {
	c.t.Helper()
	running := slices.DeleteFunc(slices.Clone(c.Servers[:]), func(s *server.Server) bool { return !s.Running() })
	leads := func(s *server.Server) bool { return len(s.JetStreamClusterPeers()) >= len(running) }
	lags := func(s *server.Server) bool { return !s.JetStreamIsCurrent() }
	for start := time.Now(); !slices.ContainsFunc(running, leads) || slices.ContainsFunc(running, lags); {
		if time.Since(start) > time.Minute {
			c.t.Fatal("the NATS cluster did not form within a minute")
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Member is the place of one server in a cluster.
type Member struct {
	Name   string
	Dir    string
	Listen string   // HOST:PORT for clients
	Route  string   // HOST:PORT for the other servers
	Peers  []string // where it seeks the cluster's servers
	Gossip string   // where the other servers are told to seek it, if not at Route
	Extra  string   // more configuration
}

// Plan gives three members their names, folders and free ports, for tests that
// run each server in a process of its own.
func Plan(t testing.TB) (members [Size]Member) {
	t.Helper()
	addresses := freeAddresses(t, 2*Size)
	for i := range members {
		members[i] = Member{
			Name: fmt.Sprint("nats-", i), Dir: t.TempDir(),
			Listen: addresses[i], Route: addresses[Size+i], Peers: slices.Clone(addresses[Size:]),
		}
	}
	return members
}

// freeAddresses picks ports below the range that the kernel hands out, so that
// no outgoing connection takes one while its server is down.
func freeAddresses(t testing.TB, n int) (addresses []string) {
	t.Helper()
	for tries := 0; len(addresses) < n; tries++ {
		listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 12000+rand.IntN(20000)))
		if err == nil {
			defer listener.Close()
			addresses = append(addresses, listener.Addr().String())
		} else if tries > 1000 {
			t.Fatal(err)
		}
	}
	return addresses
}

// Config returns the member's configuration file. Clients are told of no other
// server, so one that connects through a proxy stays behind it.
func (m Member) Config() string {
	return fmt.Sprintf(`server_name: %q
listen: %q
jetstream { store_dir: %q, sync_interval: always }
cluster { name: test, listen: %q, advertise: %q, no_advertise: true, routes: ["nats://%s"] }
%s
`, m.Name, m.Listen, m.Dir, m.Route, cmp.Or(m.Gossip, m.Route), strings.Join(m.Peers, `", "nats://`), m.Extra)
}

// New returns a server, not yet started, with the given configuration file.
func New(config string) (*server.Server, error) {
	options := &server.Options{NoSigs: true, DisableJetStreamBanner: true}
	if err := options.ProcessConfigString(config); err != nil {
		return nil, err
	}
	return server.NewServer(options)
}
