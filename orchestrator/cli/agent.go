package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) agentCommand() *cobra.Command {
	list := a.command("list", "List the agents that have been named", "kraal agent list", func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListAgents, api.None{}, table(&a.printer, "no agents", "NAME\tNICKNAME\tMODEL\tROLE FROM", func(agent library.AgentInfo) []any {
			return []any{agent.Name, agent.Nickname, agent.Model, agent.Plugin}
		}))
	})
	detail := a.command("show [NAME]", "Show an agent's model profile, prompt, skills and tools", "kraal agent show analyst",
		func(ctx context.Context, args []string) error {
			return show(ctx, a, api.ShowAgent, api.AgentName{Agent: cmp.Or(optional(args, 0), a.agent)}, a.printAgent)
		})
	grant, revoke := a.webCommands()
	return group("agent", "See and set up agents", list, detail, a.setAgentCommand(), grant, revoke)
}

func (a *app) printAgent(agent *library.AgentDetail) {
	a.field("name", agent.Name)
	a.field("nickname", agent.Nickname)
	a.field("role from", agent.Plugin)
	a.field("model", agent.Model)
	a.field("daily cap", describeBudget(agent.Daily))
	a.field("web", describeWeb(agent.Web))
	a.field("skills", strings.Join(agent.Skills, "\n"))
	for _, tool := range agent.Tools {
		a.field("tool", tool.Name+" ("+tool.Permission+"): "+tool.Reason)
	}
	a.field("prompt", agent.Prompt)
}

func (a *app) setAgentCommand() *cobra.Command {
	var (
		cmd                       *cobra.Command
		set                       library.SetAgent
		model, prompt, promptFile string
		daily                     api.Budget
	)
	cmd = a.command("set [NAME]", "Change an agent; an empty value goes back to its role's", "kraal agent set analyst --prompt-file role.md --add-tool crm:lookup",
		func(ctx context.Context, args []string) error {
			set.Agent = cmp.Or(optional(args, 0), a.viewer())
			if cmd.Flags().Changed("model") {
				set.Model = &model
			}
			if changed := cmd.Flags().Changed; changed("daily-turns") || changed("daily-tokens") || changed("daily-time") {
				set.Daily = &daily
			}
			if cmd.Flags().Changed("prompt") || promptFile != "" {
				client, err := a.connect()
				text := []byte(prompt)
				if err == nil && promptFile != "" {
					_, text, err = readInput(promptFile, userfile.MaxSize)
				}
				if err == nil {
					set.Prompt, err = load.StorePrompt(ctx, client.Store(), text)
				}
				if err != nil {
					return err
				}
			}
			return show(ctx, a, api.SetAgent, set, a.printAgent)
		})
	flags := cmd.Flags()
	flags.StringVar(&model, "model", "", "the name of its model `profile`")
	flags.StringVar(&prompt, "prompt", "", "its role prompt")
	flags.StringVar(&promptFile, "prompt-file", "", "the `file` that holds its role prompt; - for stdin")
	flags.StringArrayVar(&set.AddTools, "add-tool", nil, "a custom `tool` to give it (repeatable)")
	flags.StringArrayVar(&set.RemoveTools, "remove-tool", nil, "a custom `tool` to take from it (repeatable)")
	budgetFlags(cmd, "daily", "for all its jobs in a day; together these replace the cap", &daily)
	cmd.MarkFlagsMutuallyExclusive("prompt", "prompt-file")
	return cmd
}

func (a *app) webCommands() (grant, revoke *cobra.Command) {
	var (
		on  bool
		web library.Web
	)
	change := func(to *library.Web) func(context.Context, []string) error {
		return func(ctx context.Context, args []string) error {
			if !on {
				return usagef("say what, with --web")
			}
			return show(ctx, a, api.GrantWeb, library.GrantWeb{Agent: cmp.Or(optional(args, 0), a.viewer()), Web: to}, a.printAgent)
		}
	}
	grant = a.command("grant [NAME]", "Let an agent's models fetch public pages and search the web; replaces the last grant",
		"kraal agent grant analyst --web --deny '*.example.com'", change(&web))
	grant.Flags().BoolVar(&on, "web", false, "grant web access")
	grant.Flags().StringArrayVar(&web.Allow, "allow", nil, "only this `host`, or *.domain (repeatable)")
	grant.Flags().StringArrayVar(&web.Deny, "deny", nil, "never this `host`, or *.domain (repeatable)")
	revoke = a.command("revoke [NAME]", "Take web access from an agent", "kraal agent revoke analyst --web", change(nil))
	revoke.Flags().BoolVar(&on, "web", false, "revoke web access")
	return grant, revoke
}

func describeWeb(web *library.Web) string {
	if web == nil {
		return ""
	}
	return strings.TrimSuffix(cmp.Or(strings.Join(web.Allow, ", "), "every public host")+", but not "+strings.Join(web.Deny, ", "), ", but not ")
}
