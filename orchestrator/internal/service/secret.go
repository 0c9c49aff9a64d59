package service

import (
	"context"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/projection"
)

func (s *Service) serveSecrets() {
	serve(s, api.SetSecret, func(ctx context.Context, call Call, r api.Secret) (api.SecretSet, error) {
		set := api.SecretSet{Name: r.Name}
		if resent, err := s.resent(call); resent || err != nil { // a late copy must not undo a later change
			return set, err
		}
		if err := s.Secrets.Set(ctx, r.Name, r.Value); err != nil {
			return set, err
		}
		return set, s.once(ctx, call, core.Note{Payload: &set})
	})
	serve(s, api.RemoveSecret, func(ctx context.Context, call Call, r api.SecretRemoved) (api.SecretRemoved, error) {
		return r, s.removeSecret(ctx, call, r)
	})
	serve(s, api.ListSecrets, func(ctx context.Context, _ Call, _ api.None) ([]string, error) { return s.Secrets.Names(ctx) })
}

// removeSecret records the removal first, so that no crash leaves one unrecorded.
// A later copy of the call removes nothing, since the secret may have been set anew.
func (s *Service) removeSecret(ctx context.Context, call Call, r api.SecretRemoved) error {
	_, missing := s.Secrets.Get(ctx, r.Name)
	if problem.Is(missing, problem.Damaged) { // one whose key is lost can still go
		missing = nil
	}
	switch resent, err := s.resent(call); {
	case err != nil, resent && problem.Is(missing, problem.NotFound):
		return err
	case missing != nil:
		return missing
	case resent:
		return problem.New(problem.Conflict, "the removal of the secret %s was cut short, or it has been set again", r.Name).WithHint("run `kraal secret remove %s` again", r.Name)
	}
	if err := s.once(ctx, call, core.Note{Payload: &r}); err != nil {
		return err
	}
	return s.Secrets.Remove(ctx, r.Name)
}

// resent reports whether the log has an earlier copy of an admin's call. It
// decides a note, and records nothing.
func (s *Service) resent(call Call) (bool, error) {
	return projection.Read(s.Projection, func(state *core.State) (bool, error) {
		decision, err := state.Decide(s.Leader.Rules, core.Command{Request: call.Request, Do: core.Note{Payload: &api.SecretSet{}}}, s.Leader.Clock())
		return decision.Resent, err
	})
}
