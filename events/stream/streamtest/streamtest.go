// Package streamtest gives tests a real JetStream that ends with the test.
package streamtest

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/nats-io/nkeys"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/embedded"
	"github.com/kraal/kraal/events/stream"
)

// JetStream starts a server with both of Kraal's streams, and connects to it.
func JetStream(t testing.TB) jetstream.JetStream {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	key, err := nkeys.CreateUser()
	check(err)
	public, err := key.PublicKey()
	check(err)
	all := []string{">"}
	server, err := embedded.Start(t.Context(), embedded.Config{Dir: t.TempDir(), Users: []embedded.User{{PublicKey: public, Publish: all, Subscribe: all}}})
	check(err)
	t.Cleanup(func() { check(server.Close()) })
	conn, err := nats.Connect(server.URL(), nats.Nkey(public, key.Sign))
	check(err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(err)
	check(stream.Create(t.Context(), js))
	return js
}

// Blobs returns an empty blob store.
func Blobs(t testing.TB) events.Store {
	t.Helper()
	return stream.NewBlobs(JetStream(t))
}
