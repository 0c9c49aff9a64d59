package service

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/sandbox/script"
)

func (s *Service) serveConsole(content *load.Reader) {
	serve(s, api.MakeLink, func(ctx context.Context, call Call, _ api.None) (api.SignIn, error) {
		link, err := s.Node.Link(ctx, call.Caller)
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
