package orchestrator

import (
	"context"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
)

// Library is the server's library, to which package load can add packages.
func (c *Client) Library() load.Library { return LibraryOf(c.Invoke, c.blobs) }

// LibraryOf is Client.Library for any way to the server.
func LibraryOf(invoke api.Invoker, store events.Store) load.Library {
	return load.Library{
		Store: store,
		Plan: func(ctx context.Context, install library.Install) ([]library.Prospect, error) {
			return api.PlanInstall.Via(ctx, invoke, install)
		},
		Install: func(ctx context.Context, install library.Install) error {
			_, err := api.Install.Via(ctx, invoke, install)
			return err
		},
		Skills: func(ctx context.Context, list library.ListSkills) ([]library.SkillInfo, error) {
			return api.ListSkills.Via(ctx, invoke, list)
		},
	}
}
