package service

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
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
