package console

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"sync"
	"time"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/workspace"
)

// Local is the Door of a console that a command serves on loopback, for a server
// that serves none. Whoever comes in acts through the command's own client.
type Local struct {
	Client *orchestrator.Client

	tickets, sessions sync.Map // by digest, when each expires
}

func remember(passes *sync.Map, life time.Duration) string {
	secret := rand.Text()
	passes.Store(sha256.Sum256([]byte(secret)), time.Now().Add(life))
	return secret
}

func unexpired(expires any, found bool) bool { return found && time.Now().Before(expires.(time.Time)) }

// Link makes a link that signs one browser in to the console served at base.
func (l *Local) Link(base string) api.SignIn {
	return signInLink(base, remember(&l.tickets, ticketLife))
}

// Answers implements Door, as do the methods below.
func (*Local) Answers(host string) bool { return unrebindable(host) }

func (*Local) Encrypted(string) bool { return false }

func (l *Local) Redeem(_ context.Context, ticket string) (string, error) {
	if !unexpired(l.tickets.LoadAndDelete(sha256.Sum256([]byte(ticket)))) {
		return "", errSpent
	}
	return remember(&l.sessions, sessionLife), nil
}

func (l *Local) Resume(_ context.Context, session string) (Visitor, error) {
	if !unexpired(l.sessions.Load(sha256.Sum256([]byte(session)))) {
		return nil, errSignedOut
	}
	return remote{l.Client}, nil
}

func (l *Local) End(_ context.Context, session string) error {
	l.sessions.Delete(sha256.Sum256([]byte(session)))
	return nil
}

// remote is a Visitor who reaches the service over NATS.
type remote struct{ *orchestrator.Client }

func (r remote) Call(ctx context.Context, op string, request []byte, reason string) (any, error) {
	return r.Invoke(orchestrator.WithReason(ctx, reason), op, request)
}

func (r remote) Files(ctx context.Context, job api.JobAt) (*workspace.Tree, error) {
	files, err := r.Workspace(ctx, job.ID, job.At)
	return files.Tree, err
}

func (r remote) Auditor(ctx context.Context) (*orchestrator.Client, func(), error) {
	_, err := orchestrator.Call(ctx, r.Client, api.ShowHead, api.None{})
	return r.Client, func() {}, err
}
