// Package orchestrator is the Go client of Kraal. It submits jobs, waits for
// them and reads what they made. Call reaches every other operation in package api.
//
// A client outlives its server: it reconnects and resends, and the server
// recognises each resend, so no command takes effect twice. It links no server
// and no sandbox. To run handlers see package worker, and to embed a server,
// package node.
package orchestrator

import (
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator/api"
)

// Client is a connection to Kraal. It is safe for concurrent use.
type Client struct {
	*link
	caller api.Caller
	fixed  bool   // a token has chosen the caller's name
	alias  string // and this is added to it
	direct bool   // it reaches JetStream without the node
	blobs  *stream.Blobs
	log    *stream.Log

	gatherer *gatherer
}

func (c *Client) openStore() {
	prefix := jetstream.DefaultAPIPrefix
	if !c.direct {
		prefix = c.caller.StoreSubject(api.StoreAPI)
	}
	js, _ := jetstream.NewWithAPIPrefix(c.conn, prefix) // only an empty prefix fails
	if c.blobs, c.log = stream.NewBlobs(js), stream.NewLog(js, api.NewSchema()); !c.direct {
		c.blobs = c.blobs.Via(c.caller.StoreSubject(api.StoreChunk))
	}
}

// Close ends the connection. Jobs go on without it.
func (c *Client) Close() { c.conn.Close() }

// As returns a client on the same connection that calls under another name.
// A token's name stays: an admin's or a worker's becomes TOKEN/NAME.
func (c *Client) As(name string) *Client {
	renamed := *c
	renamed.gatherer = new(gatherer)
	if c.fixed {
		renamed.alias = name
	} else if renamed.caller.Name = name; !c.direct {
		renamed.openStore()
	}
	return &renamed
}

// Caller returns who the server takes this client to be.
func (c *Client) Caller() api.Caller { return c.caller.Aliased(c.alias) }

// Store returns the blob store.
func (c *Client) Store() events.Store { return c.blobs }

// Log returns the event log, which a client can only read.
func (c *Client) Log() *stream.Log { return c.log }

// Conn returns the NATS connection.
func (c *Client) Conn() *nats.Conn { return c.conn }
