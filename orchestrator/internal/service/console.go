package service

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
	"github.com/kraal/kraal/sandbox/script"
)

// Doorkeeper is a Node that can serve a console.
type Doorkeeper interface {
	// Link returns the zero SignIn if it serves none.
	Link(context.Context, api.Caller) (api.SignIn, error)
}

func (s *Service) serveConsole(content *load.Reader) {
	serve(s, api.MakeLink, func(ctx context.Context, call Call, _ api.None) (api.SignIn, error) {
		door, ok := s.Node.(Doorkeeper)
		if !ok {
			return api.SignIn{}, nil
		}
		link, err := door.Link(ctx, call.Caller)
		if link.URL != "" && !s.StillAdmits(call.Caller, time.Now()) {
			return api.SignIn{}, problem.New(problem.Conflict, "a token named %s has just been revoked, or has just expired", call.Name).
				WithHint("try again in a minute")
		}
		return link, err
	})
	query(s, api.ShowSwitches, func(r *api.AgentName) *string { return &r.Agent }, func(lib *library.State, r api.AgentName) (library.Switches, error) {
		return lib.Switches(r.Agent)
	})
	serve(s, api.ExamineSkill, func(ctx context.Context, _ Call, r api.Named) (skill api.Examined, err error) {
		found, err := readLibrary(s, func(lib *library.State) (*library.View, error) { return lib.Examine(r.Agent, r.Name) })
		if err != nil {
			return skill, err
		}
		files, err := content.Files(ctx, found.Version)
		if err != nil {
			return skill, err
		}
		needs, _ := script.Inspect(files, found.Version.Dir) // its warnings were given when it was added
		skill.Requested = library.Access{Hosts: needs.Hosts, Secrets: needs.Secrets}
		skill.View, err = content.View(ctx, found)
		return skill, err
	})
	serve(s, api.ViewTool, func(ctx context.Context, call Call, r api.Named) (*load.ToolSpec, error) {
		agent, err := call.owner(r.Agent)
		tools, listErr := readLibrary(s, func(lib *library.State) ([]library.ToolInfo, error) { return lib.Tools(library.Viewer{Agent: agent}) })
		if err := cmp.Or(err, listErr); err != nil {
			return nil, err
		}
		if i := slices.IndexFunc(tools, func(t library.ToolInfo) bool { return t.Name == r.Name }); i >= 0 {
			return content.Tool(ctx, tools[i])
		}
		return nil, problem.New(problem.NotFound, "the agent %s has no tool %.100q", agent, r.Name).WithHint("`kraal agent show` lists its tools")
	})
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
