// Package oidc is an identity source that accepts the ID tokens of an OpenID
// Connect provider. A token gets a role only through a rule that an operator set.
package oidc

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
)

// Extension is the OIDC identity source.
type Extension struct{}

// ID implements extension.Extension.
func (Extension) ID() string { return "oidc" }

// Describe implements extension.Describer.
func (Extension) Describe() extension.Info {
	return extension.Info{Name: "OpenID Connect", Description: "Accepts the ID tokens of an OpenID Connect provider", Settings: []extension.Setting{
		{Key: "issuer", Description: "the provider: an https URL, or http on loopback", Required: true, Validate: extension.SecureURL},
		{Key: "audience", Description: "the client id for which tokens must have been issued", Required: true},
		{Key: "name_claim", Description: "the claim that names the caller", Default: "sub"},
		{Key: "role_claim", Description: "the claim, a string or a list, whose values give roles", Default: "groups"},
		{Key: "role.*", Description: "the role for one value of that claim: admin, agent, worker or auditor", Validate: func(role string) error {
			return api.Role(role).Validate()
		}},
	}}
}

// Start implements extension.Extension. The provider is found in the background,
// so that one that is down does not hold up the node.
func (Extension) Start(_ context.Context, env extension.Env) (extension.Parts, error) {
	s := &source{settings: env.Settings, tried: make(chan struct{})}
	return extension.Parts{Adapters: []any{s}, Services: []extension.Service{s.discover}}, nil
}

type source struct {
	settings extension.Settings
	verifier atomic.Pointer[oidc.IDTokenVerifier]
	tried    chan struct{} // closed after the first attempt to find the provider
}

func (s *source) discover(ctx context.Context) error {
	select {
	case <-s.tried:
	default:
		defer close(s.tried)
	}
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, &http.Client{Timeout: 10 * time.Second}), s.settings["issuer"])
	if err == nil {
		s.verifier.Store(provider.Verifier(&oidc.Config{ClientID: s.settings["audience"]}))
	}
	return err
}

// Identify implements extension.IdentitySource.
func (s *source) Identify(ctx context.Context, text string) (none extension.Identity, err error) {
	select {
	case <-s.tried:
	case <-ctx.Done():
	}
	verifier := s.verifier.Load()
	if verifier == nil {
		return none, errors.New("the identity provider has not been reached")
	}
	token, err := verifier.Verify(ctx, text)
	if err != nil {
		return none, err
	}
	var claims map[string]any
	if err := token.Claims(&claims); err != nil {
		return none, err
	}
	name, _ := claims[s.settings["name_claim"]].(string)
	if s.settings["name_claim"] == "email" && claims["email_verified"] != true {
		return none, errors.New("its email address is not verified")
	}
	values, isList := claims[s.settings["role_claim"]].([]any)
	if !isList {
		values = []any{claims[s.settings["role_claim"]]}
	}
	for _, role := range api.Roles() { // of several, the first
		if slices.ContainsFunc(values, func(v any) bool { value, _ := v.(string); return s.settings["role."+value] == string(role) }) {
			return extension.Identity{Caller: api.Caller{Role: role, Name: name}, Expires: token.Expiry}, nil
		}
	}
	return none, fmt.Errorf("no value of its claim %s gives a role", s.settings["role_claim"])
}
