package cli

import (
	"cmp"
	"context"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
)

func (a *app) extensionCommand() *cobra.Command {
	list := a.command("list", "List the extensions in the server's build", "kraal extension list", func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListExtensions, api.None{}, table(&a.printer, "no extensions", "ID\tACTIVE NOW\tAT NEXT START\tNOTE", func(e api.ExtensionInfo) []any {
			if e.Error != nil {
				e.Description = explain(e.Error)
			}
			return []any{e.ID, yesOrNo(e.Active), yesOrNo(e.Enabled), e.Description}
		}))
	})
	turn := func(verb, short string, on bool) *cobra.Command {
		return a.command(verb+" ID", short, "kraal extension "+verb+" webhook", func(ctx context.Context, args []string) error {
			return show(ctx, a, api.SwitchExtension, api.ExtensionSwitched{ID: args[0], Enabled: on}, func(e api.ExtensionInfo) {
				a.say("%s is %sd from the server's next start", e.ID, verb)
			})
		})
	}
	configure := func(ctx context.Context, r api.ExtensionSetting) error {
		return show(ctx, a, api.ConfigureExtension, r, func(api.ExtensionInfo) { a.say("%s of %s changes at the server's next start", r.Key, r.ID) })
	}
	set := a.command("set ID KEY [VALUE]", "Set an extension's key; without VALUE, read it from stdin, as a secret must be",
		"kraal extension set oidc audience kraal\nkraal extension set webhook secret < secret.txt",
		func(ctx context.Context, args []string) (err error) {
			r := api.ExtensionSetting{ID: args[0], Key: args[1], Value: optional(args, 2)}
			if len(args) == 2 {
				r.Value, err = a.readSecret(r.Key)
			} else if a.isSecret(r) {
				return usagef("%s is a secret, so its value is read from stdin; other users can see arguments", r.Key)
			}
			if err == nil && r.Value == "" {
				return usagef("the value is empty; `kraal extension unset` removes a key")
			} else if err != nil {
				return err
			}
			return configure(ctx, r)
		})
	unset := a.command("unset ID KEY", "Remove an extension's key", "kraal extension unset webhook agents", func(ctx context.Context, args []string) error {
		return configure(ctx, api.ExtensionSetting{ID: args[0], Key: args[1]})
	})
	return group("extension", "Switch and set up the extensions that were compiled in", list, a.showExtensionCommand(), set, unset,
		turn("enable", "Start an extension with the server's next start", true), turn("disable", "Leave an extension out of the server's next start", false))
}

func (a *app) isSecret(r api.ExtensionSetting) bool {
	return slices.ContainsFunc(a.extensions, func(e extension.Extension) bool {
		declared, _ := extension.Describe(e).Setting(r.Key)
		return e.ID() == r.ID && declared.Secret
	})
}

func (a *app) showExtensionCommand() *cobra.Command {
	return a.command("show ID", "Show an extension's settings", "kraal extension show webhook", func(ctx context.Context, args []string) error {
		all, err := call(ctx, a, api.ListExtensions, api.None{})
		i := slices.IndexFunc(all, func(e api.ExtensionInfo) bool { return e.ID == args[0] })
		if i < 0 {
			return cmp.Or[error](err, problem.New(problem.NotFound, "the server has no extension %q", args[0]).WithHint("see `kraal extension list`"))
		}
		rows := table(&a.printer, "it has no settings", "KEY\tVALUE\tMEANING", func(s api.SettingInfo) []any {
			if s.Secret && s.Set {
				s.Value = "(secret)"
			} else if s.Required && !s.Set {
				s.Value = "(required)"
			}
			return []any{s.Key, s.Value, s.Description}
		})
		return a.print(all[i], func() { rows(all[i].Settings) })
	})
}
