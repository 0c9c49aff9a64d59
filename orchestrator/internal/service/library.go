package service

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

func readLibrary[T any](s *Service, read func(*library.State) (T, error)) (T, error) {
	return projection.Read(s.Projection, func(state *core.State) (T, error) { return read(state.Library) })
}

// query serves a question about the library. agent points at the request's agent.
func query[Req, Resp any](s *Service, op api.Op[Req, Resp], agent func(*Req) *string, read func(*library.State, Req) (Resp, error)) {
	serve(s, op, func(_ context.Context, call Call, r Req) (response Resp, err error) {
		if *agent(&r), err = call.scope(*agent(&r)); err != nil {
			return response, err
		}
		return readLibrary(s, func(lib *library.State) (Resp, error) { return read(lib, r) })
	})
}

// change serves a command on the library, whose reply is read once it is committed.
func change[Req library.Command, Resp any](s *Service, op api.Op[Req, Resp], reply func(*library.State, Req) (Resp, error)) {
	serve(s, op, func(ctx context.Context, call Call, r Req) (response Resp, err error) {
		if err := s.once(ctx, call, core.ChangeLibrary{Command: r}); err != nil {
			return response, err
		}
		return readLibrary(s, func(lib *library.State) (Resp, error) { return reply(lib, r) })
	})
}

func named(r *api.Named) *string { return &r.Agent }

func (s *Service) serveLibrary() {
	query(s, api.PlanInstall, func(r *library.Install) *string { return &r.Agent }, (*library.State).Plan)
	change(s, api.Install, func(*library.State, library.Install) (api.None, error) { return api.None{}, nil })
	change(s, api.RemovePackage, func(_ *library.State, r library.Remove) (library.Remove, error) { return r, nil })

	query(s, api.ListPlugins, func(r *api.AgentName) *string { return &r.Agent }, func(lib *library.State, r api.AgentName) ([]library.PluginInfo, error) {
		return lib.Plugins(r.Agent)
	})
	query(s, api.ViewPlugin, named, func(lib *library.State, r api.Named) (library.PluginInfo, error) { return lib.Plugin(r.Agent, r.Name) })
	change(s, api.SwitchPlugin, func(lib *library.State, r library.SwitchPlugin) (library.PluginInfo, error) {
		return lib.Plugin(r.Agent, r.Name)
	})

	content := load.NewReader(s.Store)
	s.serveSkills(content)
	s.serveLessons()
	s.serveAgents(content)
	s.serveConsole(content)
}

func (s *Service) serveSkills(content *load.Reader) {
	query(s, api.ListSkills, func(r *library.ListSkills) *string { return &r.Agent }, (*library.State).Skills)
	s.SearchBy(nil)
	query(s, api.ShowCatalog, func(r *api.CatalogRequest) *string { return &r.Agent }, func(lib *library.State, r api.CatalogRequest) (library.Catalog, error) {
		return lib.Catalog(r.Viewer, r.Budget)
	})
	query(s, api.ListVersions, named, func(lib *library.State, r api.Named) ([]library.VersionInfo, error) {
		return lib.Versions(r.Agent, r.Name)
	})
	serve(s, api.ViewSkill, func(ctx context.Context, call Call, r library.ViewSkill) (_ *load.View, err error) {
		if r.Agent, err = call.scope(r.Agent); err != nil {
			return nil, err
		}
		allowed, err := readLibrary(s, func(lib *library.State) (*library.View, error) { return lib.View(r) })
		if err != nil {
			return nil, err
		}
		return content.View(ctx, allowed)
	})

	skill := func(lib *library.State, agent, name string) (library.SkillInfo, error) {
		return lib.Skill(library.Viewer{Agent: agent}, name)
	}
	change(s, api.SwitchSkill, func(lib *library.State, r library.SwitchSkill) (library.SkillInfo, error) {
		return skill(lib, r.Agent, r.Name)
	})
	change(s, api.GrantSkill, func(lib *library.State, r library.Grant) (library.SkillInfo, error) {
		return skill(lib, r.Agent, r.Name)
	})
	change(s, api.RevokeSkill, func(lib *library.State, r library.Revoke) (library.SkillInfo, error) {
		return skill(lib, r.Agent, r.Name)
	})
	change(s, api.UseVersion, func(lib *library.State, r library.Use) ([]library.VersionInfo, error) {
		return lib.Versions(r.Agent, r.Name)
	})
	change(s, api.BlockVersion, func(lib *library.State, r library.Block) ([]library.VersionInfo, error) {
		return lib.Versions(r.Agent, r.Name)
	})
}

func (s *Service) serveLessons() {
	s.DreamWith("")
	query(s, api.ListLessons, named, func(lib *library.State, r api.Named) ([]library.Lesson, error) { return lib.Lessons(r.Agent, r.Name) })
	change(s, api.AddLesson, func(lib *library.State, r library.AddLesson) (library.Lesson, error) { return lib.Lesson("", r.ID) })
	change(s, api.RetireLesson, func(lib *library.State, r library.RetireLesson) (library.Lesson, error) {
		return lib.Lesson(r.Agent, r.ID)
	})
}

func (s *Service) serveAgents(content *load.Reader) {
	show := func(ctx context.Context, name string) (*library.AgentDetail, error) {
		agent, err := readLibrary(s, func(lib *library.State) (*library.AgentDetail, error) {
			return lib.Agent(cmp.Or(name, api.DefaultAgent))
		})
		if err == nil {
			agent.Prompt, err = content.Prompt(ctx, agent.Stored)
		}
		return agent, err
	}
	serve(s, api.ListAgents, func(context.Context, Call, api.None) ([]library.AgentInfo, error) {
		return projection.Read(s.Projection, func(state *core.State) ([]library.AgentInfo, error) {
			return state.Library.Agents(slices.Collect(maps.Keys(state.Turns))...), nil
		})
	})
	serve(s, api.ShowAgent, func(ctx context.Context, call Call, r api.AgentName) (*library.AgentDetail, error) {
		name, err := call.owner(r.Agent)
		if err != nil {
			return nil, err
		}
		return show(ctx, name)
	})
	serve(s, api.GrantWeb, func(ctx context.Context, call Call, r library.GrantWeb) (*library.AgentDetail, error) {
		if err := s.once(ctx, call, core.ChangeLibrary{Command: r}); err != nil {
			return nil, err
		}
		return show(ctx, r.Agent)
	})
	serve(s, api.SetAgent, func(ctx context.Context, call Call, r library.SetAgent) (*library.AgentDetail, error) {
		if err := s.once(ctx, call, core.ChangeLibrary{Command: r}); err != nil {
			return nil, err
		}
		return show(ctx, r.Agent)
	})
}
