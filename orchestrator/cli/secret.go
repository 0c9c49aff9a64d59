package cli

import (
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/secrets"
)

func (a *app) secretCommand() *cobra.Command {
	set := a.command("set NAME", "Store a secret, read from stdin, for skills that are granted it", `printf %s "$TOKEN" | kraal secret set API_TOKEN`,
		func(ctx context.Context, args []string) error {
			if len(args) > 1 {
				return usagef("a secret's value is read from stdin, since other users can see arguments")
			}
			if err := library.ValidateSecret(args[0]); err != nil {
				return err
			}
			value, err := a.readSecret(args[0])
			if err != nil {
				return err
			}
			return show(ctx, a, api.SetSecret, api.Secret{Name: args[0], Value: value}, func(s api.SecretSet) {
				a.say("stored %s; give it to a skill with `kraal skill grant SKILL --secret %[1]s`", s.Name)
			})
		})
	set.Args = cobra.MinimumNArgs(1) // the usual refusal would repeat the value
	list := a.command("list", "List the secrets' names", "kraal secret list", func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListSecrets, api.None{}, table(&a.printer, "no secrets", "NAME", func(name string) []any { return []any{name} }))
	})
	remove := a.command("remove NAME", "Delete a secret", "kraal secret remove API_TOKEN", func(ctx context.Context, args []string) error {
		return show(ctx, a, api.RemoveSecret, api.SecretRemoved{Name: args[0]}, func(s api.SecretRemoved) { a.say("removed %s", s.Name) })
	})
	return group("secret", "Keep secrets for skills, encrypted", set, list, remove)
}

// readSecret reads stdin without echo, and without the line break that ends it.
func (a *app) readSecret(name string) (string, error) {
	var value []byte
	var err error
	if isTerminal(os.Stdin) {
		_, _ = io.WriteString(a.stderr, name+": ")
		value, err = term.ReadPassword(int(os.Stdin.Fd()))
		a.note("")
	} else if _, value, err = readInput("-", 4*secrets.MaxValue); err == nil {
		value, err = userfile.Text(value)
	}
	return strings.TrimSuffix(strings.TrimSuffix(string(value), "\n"), "\r"), err
}
