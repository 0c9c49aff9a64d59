package clustertest_test

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/orchestrator/internal/clustertest"
)

func TestClusterPlacesThreeReplicasInAnAccount(t *testing.T) {
	cluster := clustertest.Start(t, `accounts { A { jetstream: enabled, users: [{user: a, password: b}] } }`)
	if _, err := nats.Connect(cluster.URL()); err == nil {
		t.Error("a client without credentials was admitted")
	}
	conn, err := nats.Connect(cluster.URL(), nats.UserInfo("a", "b"))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Replicas: clustertest.Size}); err != nil {
		t.Fatal(err)
	}
	cluster.Restart(0)
	for _, server := range cluster.Servers {
		if !server.JetStreamConfig().SyncAlways {
			t.Errorf("%s does not sync every write", server.Name())
		}
	}
}
