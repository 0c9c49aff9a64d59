package service

import (
	"cmp"
	"context"
	"crypto/subtle"
	"strings"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/leader"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

// Session is the holder of a token. A front ends the session's connections at
// Expires, unless that is zero, and when Standing ends.
type Session struct {
	extension.Identity
	Standing context.Context
}

// Authenticate returns who holds a token: one of Kraal's own, or one that an
// identity source accepts.
func (s *Service) Authenticate(ctx context.Context, text string) (Session, error) {
	refuse := func(why string) (Session, error) {
		return Session{}, problem.New(problem.Forbidden, "the token is not accepted: %s", why).WithHint("an admin makes one with `kraal token create`")
	}
	if err := s.Node.CatchUp(ctx); err != nil {
		return Session{}, err
	}
	if _, own := api.ParseToken(text); !own {
		identity, err := s.identify(ctx, text)
		if err != nil {
			return refuse(err.Error())
		}
		return Session{identity, context.Background()}, nil
	}
	id, digest := api.DigestToken(text)
	if subtle.ConstantTimeCompare([]byte(s.token(id).Digest), []byte(digest)) != 1 {
		return refuse("this server did not issue it")
	}
	standing, _ := s.standing(id) // first, so that no revocation slips past both
	switch token := s.token(id); {
	case !token.RevokedAt.IsZero():
		return refuse("it was revoked")
	case !token.ExpiresAt.IsZero() && time.Now().After(token.ExpiresAt):
		return refuse("it has expired")
	default:
		return Session{extension.Identity{Caller: api.Caller{Role: token.Role, Name: token.Name}, Expires: token.ExpiresAt}, standing}, nil
	}
}

func (s *Service) identify(ctx context.Context, text string) (identity extension.Identity, err error) {
	err = problem.New(problem.Forbidden, "it is not one of Kraal's")
	for _, source := range extension.Adapters[extension.IdentitySource](s.Extensions) {
		if identity, err = source.Value.Identify(ctx, text); err == nil {
			break
		}
	}
	switch {
	case err != nil:
	case identity.Role == api.Agent:
		err = library.ValidateAgent(identity.Name)
	case identity.Name == "" || len(identity.Name) > api.MaxName || strings.HasPrefix(identity.Name, api.KeyHolder):
		err = problem.New(problem.Invalid, "%.80q cannot name a caller", identity.Name)
	default:
		err = cmp.Or(identity.Role.Validate(), checkActor(identity.Caller))
	}
	return identity, err
}

// checkActor refuses an admin whose events would read as the server's, or as another role's.
func checkActor(c api.Caller) error {
	if role, _, prefixed := strings.Cut(c.Name, ":"); c.Role == api.Admin && (c.Name == leader.Actor || prefixed && api.Role(role).Validate() == nil) {
		return problem.New(problem.Invalid, "an admin named %.80q could pass for another actor", c.Name).WithHint("choose another name")
	}
	return nil
}

// standing returns a context that lasts until end is called for that token.
func (s *Service) standing(id string) (_ context.Context, end func()) {
	type life struct {
		context.Context
		end context.CancelFunc
	}
	known, ok := s.standings.Load(id)
	if !ok {
		ctx, cancel := context.WithCancel(context.Background())
		known, _ = s.standings.LoadOrStore(id, life{ctx, cancel})
	}
	return known.(life).Context, known.(life).end
}

// revocations ends the standing of each token that is revoked, on whichever node.
type revocations struct{ service *Service }

func (revocations) Noticed(uint64, *api.Record) {}

func (r revocations) Committed(f *events.Frame) {
	for i := 0; i < len(f.Events) && f.Family != api.JobFamily; i++ {
		if revoked, is := f.Events[i].Data.(*api.TokenRevoked); is {
			_, end := r.service.standing(revoked.ID)
			end()
		}
	}
}

// lingering bounds how long after a token's end a call can still come with it: its
// connections are closed only once the end is known, and nodes' clocks differ.
const lingering = time.Minute

// StillAdmits reports whether a caller who was admitted at a time still would be.
// A call does not say which token it came with, so the end of any token of that
// role and name counts. An identity source cannot be asked again: while one is
// active, a caller with no token of Kraal's is taken at its word for an hour.
func (s *Service) StillAdmits(caller api.Caller, since time.Time) bool {
	name, _, _ := strings.Cut(caller.Name, "/") // less its alias
	now, checked, hasToken := time.Now(), since.Add(-lingering), false
	ended, _ := projection.Read(s.Projection, func(state *core.State) (bool, error) {
		for _, token := range state.Access.Tokens {
			if token.Role != caller.Role || token.Name != name {
				continue
			}
			if token.RevokedAt.After(checked) || token.ExpiresAt.After(checked) && now.After(token.ExpiresAt) {
				return true, nil
			}
			hasToken = hasToken || token.RevokedAt.IsZero() && (token.ExpiresAt.IsZero() || now.Before(token.ExpiresAt))
		}
		return false, nil
	})
	return !ended && (hasToken || now.Sub(since) < time.Hour || len(extension.Adapters[extension.IdentitySource](s.Extensions)) == 0)
}
