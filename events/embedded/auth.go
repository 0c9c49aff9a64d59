package embedded

import (
	"context"
	"encoding/base64"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nkeys"
)

// User is a client that may connect, and the subjects open to it.
type User struct {
	PublicKey          string // an NKey
	Publish, Subscribe []string
	// The connection of a user with a token is closed at Expires, unless that is
	// zero, and when Standing ends.
	Expires  time.Time
	Standing context.Context
}

// gate admits clients by key or by token.
type gate struct {
	server *Server
	keys   map[string]User
	token  func(string) (User, error)

	mu      sync.Mutex
	watches map[uint64]func() bool // by connection: stops the watch on its standing
}

// Check implements server.Authentication.
func (g *gate) Check(client server.ClientAuthentication) bool {
	user, ok := g.identify(client)
	if !ok || len(user.Publish) == 0 || len(user.Subscribe) == 0 { // to NATS, an empty list allows all
		return false
	}
	client.RegisterUser(&server.User{ConnectionDeadline: user.Expires, Permissions: &server.Permissions{
		Publish:   &server.SubjectPermission{Allow: user.Publish},
		Subscribe: &server.SubjectPermission{Allow: user.Subscribe},
	}})
	if user.Standing != nil {
		g.watch(user.Standing, client.GetID())
	}
	return true
}

func (g *gate) identify(client server.ClientAuthentication) (User, bool) {
	presented := client.GetOpts()
	if presented.Nkey == "" {
		if presented.Token == "" || g.token == nil {
			return User{}, false
		}
		user, err := g.token(presented.Token)
		return user, err == nil
	}
	user, known := g.keys[presented.Nkey]
	key, keyErr := nkeys.FromPublicKey(presented.Nkey)
	signature, err := base64.RawURLEncoding.DecodeString(presented.Sig)
	if err != nil { // the protocol allows either
		signature, err = base64.StdEncoding.DecodeString(presented.Sig)
	}
	return user, known && keyErr == nil && err == nil && key.Verify(client.GetNonce(), signature) == nil
}

// watch closes a connection when standing ends. The server does not say when a
// connection has closed, so now and then the watches of those that have are dropped.
func (g *gate) watch(standing context.Context, id uint64) {
	nats := g.server.nats
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.watches) > 2*nats.NumClients() {
		for id, stop := range g.watches {
			if nats.GetClient(id) == nil {
				stop()
				delete(g.watches, id)
			}
		}
	}
	g.watches[id] = context.AfterFunc(standing, func() { _ = nats.DisconnectClientByID(id) }) // or it is gone
}
