package service

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/hex"
	"fmt"
	"slices"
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

func (s *Service) serveTokens() {
	s.Projection.Observe(revocations{s})
	serve(s, api.CreateToken, s.createToken)
	serve(s, api.ListTokens, func(context.Context, Call, api.None) ([]api.Token, error) {
		return projection.Read(s.Projection, func(state *core.State) (tokens []api.Token, _ error) {
			for _, token := range state.Access.Tokens {
				tokens = append(tokens, token.Token)
			}
			slices.SortFunc(tokens, func(a, b api.Token) int { return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID)) })
			return tokens, nil
		})
	})
	serve(s, api.RevokeToken, func(ctx context.Context, call Call, r api.TokenRevoked) (api.Token, error) {
		if _, err := s.commit(ctx, call.command(core.RevokeToken(r))); err != nil {
			return api.Token{}, err
		}
		return s.token(r.ID).Token, nil
	})
}

func (s *Service) token(id string) api.TokenCreated {
	token, _ := projection.Read(s.Projection, func(state *core.State) (api.TokenCreated, error) { return state.Access.Tokens[id], nil })
	return token
}

func (s *Service) createToken(ctx context.Context, call Call, r api.TokenRequest) (api.NewToken, error) {
	if err := r.Role.Validate(); err != nil {
		return api.NewToken{}, err
	} else if err := library.ValidateAgent(r.Name); err != nil {
		return api.NewToken{}, problem.New(problem.Invalid, "%.80q cannot name a token", r.Name).WithHint("%s", problem.From(err).Hint)
	} else if err := checkActor(api.Caller{Role: r.Role, Name: r.Name}); err != nil {
		return api.NewToken{}, err
	} else if r.Lifetime < 0 {
		return api.NewToken{}, problem.New(problem.Invalid, "the token's lifetime is negative").WithHint("leave it out for one that lasts until it is revoked")
	}
	// The secret follows from the request, so that a resend gets the same token.
	secret := hmac.New(sha256.New, s.TokenKey)
	secret.Write(fmt.Appendf(nil, "token %q %q %v", call.Actor(), cmp.Or(call.Request, rand.Text()), r))
	text := api.TokenText(api.Caller{Role: r.Role, Name: r.Name}, hex.EncodeToString(secret.Sum(nil)[:20]))
	id, digest := api.DigestToken(text)
	created := api.TokenCreated{Token: api.Token{ID: id, Name: r.Name, Role: r.Role}, Digest: digest}
	if _, err := s.commit(ctx, call.command(core.CreateToken{TokenCreated: created, Lifetime: time.Duration(r.Lifetime)})); err != nil {
		return api.NewToken{}, err
	}
	return api.NewToken{Token: s.token(id).Token, Text: text}, nil
}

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
