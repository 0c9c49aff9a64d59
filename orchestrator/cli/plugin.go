package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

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
