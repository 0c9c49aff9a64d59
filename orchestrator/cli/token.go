package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) tokenCommand() *cobra.Command {
	request := api.TokenRequest{Role: api.Agent}
	create := a.command("create NAME", "Make a token for an agent or another caller, and print it once",
		"kraal token create analyst > analyst.token\nkraal token create compliance --role auditor --lifetime 30d",
		func(ctx context.Context, args []string) error {
			request.Name = args[0]
			return show(ctx, a, api.CreateToken, request, func(t api.NewToken) {
				a.say("%s", t.Text)
				a.note("token %s admits the %s %s; it cannot be shown again", t.ID, t.Role, t.Name)
			})
		})
	wordFlag(create, &request.Role, "role", "what its holder is", api.Roles()...)
	durationFlag(create, &request.Lifetime, "lifetime", "the `time` that it lasts (default until it is revoked)")
	list := a.command("list", "List the tokens", "kraal token list", func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListTokens, api.None{}, table(&a.printer, "no tokens", "ID\tNAME\tROLE\tCREATED\tEXPIRES\tREVOKED", func(t api.Token) []any {
			return []any{t.ID, t.Name, t.Role, clock(t.CreatedAt), clock(t.ExpiresAt), clock(t.RevokedAt)}
		}))
	})
	revoke := a.command("revoke ID", "End a token and its open connections", "kraal token revoke 4be1c09a77d2", func(ctx context.Context, args []string) error {
		return show(ctx, a, api.RevokeToken, api.TokenRevoked{ID: args[0]}, func(t api.Token) { a.say("revoked token %s of the %s %s", t.ID, t.Role, t.Name) })
	})
	return group("token", "Give callers access, and take it back", create, list, revoke)
}
