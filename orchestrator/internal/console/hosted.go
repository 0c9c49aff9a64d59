package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/service"
	"github.com/kraal/kraal/workspace"
)

// Hosted is the Door of a node's own console. Tickets and sessions are kept in
// JetStream under their digests, so every node of a cluster honours them, and
// only one can spend a ticket.
type Hosted struct {
	Service *service.Service
	Passes  *stream.Bucket // as NewPasses makes it
	// Connect returns a new client that may read the log.
	Connect func() (*orchestrator.Client, error)

	URL         string            // from which links start
	Names       []string          // that it goes by, beside the one in URL
	Certificate *x509.Certificate // if not nil, has more of them
}

// NewPasses returns where a node keeps tickets and sessions.
func NewPasses(js jetstream.JetStream) *stream.Bucket {
	return stream.NewExpiringBucket(js, "KRAAL_CONSOLE", sessionLife)
}

// pass is what a ticket or a session stands for.
type pass struct {
	Caller api.Caller
	Issued time.Time // the ticket
}

func passKey(kind, secret string) string {
	return fmt.Sprintf("%s.%x", kind, sha256.Sum256([]byte(secret)))
}

func (h *Hosted) issue(ctx context.Context, kind string, p pass) (secret string, err error) {
	value, err := json.Marshal(p)
	if err != nil {
		return "", err
	}
	secret = rand.Text()
	return secret, h.Passes.Put(ctx, passKey(kind, secret), value)
}

// find returns a pass and its revision, which is 0 unless the pass is there, is
// younger than life, and its caller's credentials still stand.
func (h *Hosted) find(ctx context.Context, key string, life time.Duration) (p pass, revision uint64, err error) {
	value, revision, err := h.Passes.Get(ctx, key)
	if err != nil || len(value) == 0 {
		return p, 0, err
	}
	err = cmp.Or(json.Unmarshal(value, &p), h.Service.Node.CatchUp(ctx)) // with any revocation
	if err != nil || time.Since(p.Issued) > life || !h.Service.StillAdmits(p.Caller, p.Issued) {
		return p, 0, err
	}
	return p, revision, nil
}

// Link makes a link that signs one browser in as the caller.
func (h *Hosted) Link(ctx context.Context, caller api.Caller) (api.SignIn, error) {
	ticket, err := h.issue(ctx, "ticket", pass{caller, time.Now()})
	return signInLink(h.URL, ticket), err
}

// Answers implements Door, as do the methods below.
func (h *Hosted) Answers(host string) bool {
	own, err := url.Parse(h.URL)
	return unrebindable(host) || err == nil && strings.EqualFold(own.Hostname(), host) || slices.Contains(h.Names, host) ||
		h.Certificate != nil && h.Certificate.VerifyHostname(host) == nil
}

func (h *Hosted) Encrypted(host string) bool {
	own, err := url.Parse(h.URL)
	return err == nil && own.Scheme == "https" && strings.EqualFold(own.Hostname(), host)
}

func (h *Hosted) Redeem(ctx context.Context, ticket string) (string, error) {
	key := passKey("ticket", ticket)
	p, revision, err := h.find(ctx, key, ticketLife)
	if revision != 0 {
		revision, err = h.Passes.Swap(ctx, key, nil, revision)
	}
	if revision == 0 {
		return "", cmp.Or(err, error(errSpent))
	}
	return h.issue(ctx, "session", p)
}

func (h *Hosted) Resume(ctx context.Context, session string) (Visitor, error) {
	p, revision, err := h.find(ctx, passKey("session", session), sessionLife)
	if revision == 0 {
		return nil, cmp.Or(err, error(errSignedOut))
	}
	return guest{h, p.Caller}, nil
}

func (h *Hosted) End(ctx context.Context, session string) error {
	return h.Passes.Remove(ctx, passKey("session", session))
}

// guest is a Visitor who calls the node's service directly.
type guest struct {
	host   *Hosted
	caller api.Caller
}

func (g guest) Caller() api.Caller  { return g.caller }
func (g guest) Store() events.Store { return g.host.Service.Store.As(g.caller.Actor()) }

func (g guest) Call(ctx context.Context, op string, request []byte, reason string) (any, error) {
	return g.host.Service.Call(ctx, service.Call{Caller: g.caller, Reason: reason, Request: rand.Text()}, op, request)
}

func (g guest) Files(ctx context.Context, job api.JobAt) (*workspace.Tree, error) {
	return g.host.Service.Files(ctx, service.Call{Caller: g.caller}, job)
}

func (g guest) Auditor(ctx context.Context) (*orchestrator.Client, func(), error) {
	if _, err := g.Call(ctx, api.ShowHead.Name, nil, ""); err != nil {
		return nil, nil, err
	}
	client, err := g.host.Connect()
	return client, func() { client.Close() }, err
}
