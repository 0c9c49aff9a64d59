package orchestrator

import (
	"context"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
)

// Library is the server's library, to which package load can add packages.
func (c *Client) Library() load.Library {
	return load.Library{
		Store: c.blobs,
		Plan: func(ctx context.Context, install library.Install) ([]library.Prospect, error) {
			return Call(ctx, c, api.PlanInstall, install)
		},
		Install: func(ctx context.Context, install library.Install) error {
			_, err := Call(ctx, c, api.Install, install)
			return err
		},
		Skills: func(ctx context.Context, list library.ListSkills) ([]library.SkillInfo, error) {
			return Call(ctx, c, api.ListSkills, list)
		},
	}
}
