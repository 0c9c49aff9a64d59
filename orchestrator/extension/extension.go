// Package extension is how compiled Go code adds to a node. A plugin is content;
// an extension is code, passed to cli.Main or node.Config.
//
// An extension offers adapters and services. An adapter is any value that
// implements a contract, such as Channel or IdentitySource. A contract is only a
// Go interface, found with Adapters, so a new one needs no registration.
//
// Whether an extension is enabled, and its settings, are read once, when the
// node starts. One that fails to start never keeps the node from starting.
package extension

import (
	"context"
	"log/slog"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
)

// Extension is code that a node may start.
type Extension interface {
	// ID names it in commands and in the log, so it must never change. It has
	// lower-case letters, digits and hyphens.
	ID() string
	// Start returns its parts. The node waits for it, and ends ctx after
	// StartTimeout, so lasting work belongs in a Service.
	Start(ctx context.Context, env Env) (Parts, error)
}

// StartTimeout is how long an extension has to start.
const StartTimeout = 10 * time.Second

// Describer is an Extension that has more to say of itself than its ID.
type Describer interface{ Describe() Info }

// Info describes an extension. Every field is optional.
type Info struct {
	Name, Description string
	Settings          []Setting
	// OnByDefault enables it until an operator disables it.
	OnByDefault bool
	// OnWorkers starts it in each `kraal worker` too, as a model provider must be.
	// Every worker can then read its settings, secret ones included.
	OnWorkers bool
}

// Describe returns an extension's Info.
func Describe(e Extension) Info {
	if d, ok := e.(Describer); ok {
		return d.Describe()
	}
	return Info{}
}

// Env is what an extension is started with.
type Env struct {
	Settings Settings
	Logger   *slog.Logger
}

// Parts are what a started extension offers.
type Parts struct {
	Adapters []any
	Services []Service
}

// Service runs in the background until ctx ends. If it returns an error or
// panics before that, it is run again after a pause that doubles up to a minute.
type Service func(ctx context.Context) error

// Channel is the contract for telling the world outside of every agent's notices.
//
// Notices come one at a time, in the log's order, from when the channel was
// first started. After an error the same notice comes again, across restarts
// too, so each comes at least once. Its Cursor identifies it.
type Channel interface {
	Deliver(ctx context.Context, notice api.Notice) error
}

// SealChannel is a Channel that also takes the log's seal, for an auditor to keep.
// One comes on each day (UTC) that the server runs, and again until it is taken.
type SealChannel interface {
	Channel
	DeliverSeal(ctx context.Context, seal events.Seal) error
}

// IdentitySource is the contract for accepting tokens that Kraal did not issue.
type IdentitySource interface {
	// Identify returns who holds a bearer token, or why it is not accepted.
	Identify(ctx context.Context, token string) (Identity, error)
}

// Identity is a caller. Its connections end at Expires, unless that is zero.
type Identity struct {
	api.Caller
	Expires time.Time
}
