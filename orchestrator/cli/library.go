package cli

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/inspect"
)

func (a *app) libraryCommand() *cobra.Command {
	remove := a.command("remove NAME", "Uninstall a plugin or a lone skill; started jobs may finish", "kraal library remove csv-tools",
		func(ctx context.Context, args []string) error {
			return show(ctx, a, api.RemovePackage, library.Remove{Agent: a.agent, Name: args[0]}, func(r library.Remove) { a.say("removed %s", r.Name) })
		})
	lint := a.command("lint PATH", "Check skills strictly against the Agent Skills specification", "kraal library lint ./csv-tools",
		func(_ context.Context, args []string) error {
			found, err := load.Lint(args[0], inspect.Scripts)
			if err != nil {
				return err
			}
			ok := !slices.ContainsFunc(found, func(d load.Diagnostic) bool { return d.Level == load.Error })
			err = a.print(map[string]any{"ok": ok, "diagnostics": append([]load.Diagnostic{}, found...)}, func() {
				for _, d := range found {
					a.say("%s", d)
				}
				if len(found) == 0 {
					a.note("found nothing wrong")
				}
			})
			if err == nil && !ok {
				return exitFailure
			}
			return err
		})
	return group("library", "Install and remove skills and plugins", a.addCommand(), remove, lint)
}

func (a *app) addCommand() *cobra.Command {
	options := load.Options{Inspect: inspect.Scripts}
	cmd := a.command("add PATH", "Install a skill, a plugin, a collection, a .zip or .skill, or one .md",
		"kraal library add examples/skills/csv-tools\nkraal library add ~/skills --only xlsx --agent analyst",
		func(ctx context.Context, args []string) error {
			client, err := a.connect()
			if err != nil {
				return err
			}
			if options.Agent = a.agent; isTerminal(os.Stderr) {
				options.Progress = a.progressBar
			}
			result, err := load.AddPath(ctx, client.Library(), args[0], options)
			if !a.json || err != nil && len(result.Diagnostics) > 1 {
				for _, d := range result.Diagnostics {
					a.note("%s", d)
				}
			}
			if err != nil {
				return err
			}
			return a.print(result, func() { a.printAdded(result) })
		})
	cmd.Flags().StringArrayVar(&options.Only, "only", nil, "install only the skill or plugin with this `name` (repeatable)")
	cmd.Flags().BoolVar(&options.Disabled, "disabled", false, "install switched off")
	cmd.Flags().BoolVar(&options.Replace, "replace", false, "take over names that came from another source")
	return cmd
}

func (a *app) printAdded(result *load.Result) {
	for _, skill := range result.Added {
		line := fmt.Sprintf("added %s@%s", skill.Name, shortDigest(skill.Digest))
		if !skill.Enabled {
			line += ", which is off: " + skill.Reason
		}
		a.say("%s", line)
	}
	for _, plugin := range result.Plugins {
		a.say("added the plugin %s", plugin)
	}
	if len(result.Unchanged) > 0 {
		a.say("already installed: %s", library.Clip(strings.Join(result.Unchanged, ", "), 200))
	}
}
