package cli

import (
	"cmp"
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

// progressBar redraws a line of stderr, for work that is large enough to wait for.
func (a *app) progressBar(done, total int64) {
	const width, large = 30, 2 << 20
	if total < large {
		return
	}
	bar := strings.Repeat("#", int(width*min(done, total)/total))
	_, _ = fmt.Fprintf(a.stderr, "\r[%-*s] %.1f of %.1f MB", width, bar, float64(done)/1e6, float64(total)/1e6)
	if done >= total {
		a.note("")
	}
}

// switches makes the enable, disable and inherit commands of skills or plugins.
func (a *app) switches(noun, example string, do func(context.Context, library.SwitchSkill) error) (commands []*cobra.Command) {
	for _, s := range []struct {
		to    library.Position
		short string
	}{
		{library.Enable, "Switch a %s on, for one agent or as the global default"},
		{library.Disable, "Switch a %s off, for one agent or as the global default"},
		{library.Inherit, "Remove an agent's override of a %s, or the global default"},
	} {
		commands = append(commands, a.command(string(s.to)+" NAME", fmt.Sprintf(s.short, noun), fmt.Sprintf("kraal %s %s %s --agent analyst", noun, s.to, example),
			func(ctx context.Context, args []string) error {
				return do(ctx, library.SwitchSkill{Agent: a.agent, Name: args[0], To: s.to})
			}))
	}
	return commands
}

func onOrOff(status library.Status) string {
	if status.Enabled {
		return "on"
	}
	return "off"
}

func (a *app) printStatus(name string, status library.Status) {
	a.say("%s is %s: %s", name, onOrOff(status), status.Reason)
}

// viewer is the agent whose library a command shows.
func (a *app) viewer() string { return cmp.Or(a.agent, a.tokenAgent(), api.DefaultAgent) }

func (a *app) pluginCommand() *cobra.Command {
	list := a.command("list", "List an agent's plugins, and why each is on or off", "kraal plugin list --agent analyst",
		func(ctx context.Context, _ []string) error {
			return show(ctx, a, api.ListPlugins, api.AgentName{Agent: a.viewer()},
				table(&a.printer, "no plugins", "NAME\tSTATE\tSKILLS\tTEMPLATE\tWHY", func(p library.PluginInfo) []any {
					return []any{p.Name, onOrOff(p.Status), len(p.Skills), yesOrBlank(p.Template), p.Reason}
				}))
		})
	view := a.command("view NAME", "Show what a plugin holds", "kraal plugin view deep-research", func(ctx context.Context, args []string) error {
		return show(ctx, a, api.ViewPlugin, api.Named{Agent: a.viewer(), Name: args[0]}, func(p library.PluginInfo) {
			a.printStatus(p.Name, p.Status)
			a.field("about", p.Description)
			a.field("digest", p.Digest)
			a.field("source", p.Source)
			a.field("template", yesOrBlank(p.Template))
			a.field("skills", strings.Join(p.Skills, "\n"))
			a.field("tools", strings.Join(p.Tools, "\n"))
			a.field("agents", strings.Join(p.Agents, "\n"))
			a.field("servers", strings.Join(p.Servers, "\n"))
		})
	})
	switches := a.switches("plugin", "deep-research", func(ctx context.Context, s library.SwitchSkill) error {
		return show(ctx, a, api.SwitchPlugin, library.SwitchPlugin(s), func(p library.PluginInfo) { a.printStatus(p.Name, p.Status) })
	})
	return group("plugin", "See and switch plugins", append(switches, list, view)...)
}
