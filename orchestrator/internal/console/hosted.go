package console

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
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
	Service   *service.Service
	JetStream jetstream.JetStream
	// Connect returns a new client that may read the log.
	Connect func() (*orchestrator.Client, error)

	URL         string            // from which links start
	Names       []string          // that it goes by, beside the one in URL
	Certificate *x509.Certificate // if not nil, has more of them

	passes atomic.Pointer[jetstream.KeyValue]
}

const passBucket = "KRAAL_CONSOLE"

// pass is what a ticket or a session stands for.
type pass struct {
	Caller api.Caller
	Issued time.Time // the ticket
}

// bucket is made for the first link, so a server whose console is never used has none.
func (h *Hosted) bucket(ctx context.Context, create bool) (jetstream.KeyValue, error) {
	if kv := h.passes.Load(); kv != nil {
		return *kv, nil
	}
	kv, err := h.JetStream.KeyValue(ctx, passBucket)
	if create && errors.Is(err, jetstream.ErrBucketNotFound) {
		var log jetstream.Stream
		if log, err = h.JetStream.Stream(ctx, stream.LogStream); err == nil {
			kv, err = h.JetStream.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: passBucket, TTL: sessionLife, Replicas: log.CachedInfo().Config.Replicas})
		}
	}
	if err == nil {
		h.passes.Store(&kv)
	}
	return kv, err
}

func passKey(kind, secret string) string {
	return fmt.Sprintf("%s.%x", kind, sha256.Sum256([]byte(secret)))
}

func (h *Hosted) issue(ctx context.Context, kind string, p pass) (secret string, err error) {
	kv, err := h.bucket(ctx, true)
	if err != nil {
		return "", err
	}
	value, err := json.Marshal(p)
	if secret = rand.Text(); err == nil {
		_, err = kv.Put(ctx, passKey(kind, secret), value)
	}
	return secret, err
}

// find fails with missing unless a pass is there, younger than life, and its caller's
// credentials still stand. It also returns what deletes the pass, once only.
func (h *Hosted) find(ctx context.Context, key string, life time.Duration, missing error) (p pass, spend func() error, err error) {
	var entry jetstream.KeyValueEntry
	kv, err := h.bucket(ctx, false)
	if err == nil {
		entry, err = kv.Get(ctx, key)
	}
	if err == nil {
		err = cmp.Or(json.Unmarshal(entry.Value(), &p), h.Service.Node.CatchUp(ctx)) // with any revocation
	}
	if errors.Is(err, jetstream.ErrKeyNotFound) || errors.Is(err, jetstream.ErrBucketNotFound) ||
		err == nil && (time.Since(p.Issued) > life || !h.Service.StillAdmits(p.Caller, p.Issued)) {
		err = missing
	}
	return p, func() error {
		err := kv.Delete(ctx, key, jetstream.LastRevision(entry.Revision()))
		if errors.Is(err, jetstream.ErrKeyExists) { // at another revision
			return missing
		}
		return err
	}, err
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

func (h *Hosted) Redeem(ctx context.Context, ticket string) (string, error) {
	p, spend, err := h.find(ctx, passKey("ticket", ticket), ticketLife, errSpent)
	if err == nil {
		err = spend()
	}
	if err != nil {
		return "", err
	}
	return h.issue(ctx, "session", p)
}

func (h *Hosted) Resume(ctx context.Context, session string) (Visitor, error) {
	p, _, err := h.find(ctx, passKey("session", session), sessionLife, errSignedOut)
	if err != nil {
		return nil, err
	}
	return guest{h, p.Caller}, nil
}

func (h *Hosted) End(ctx context.Context, session string) error {
	_, spend, err := h.find(ctx, passKey("session", session), sessionLife, errSignedOut)
	if err != nil {
		return err
	}
	return spend()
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
