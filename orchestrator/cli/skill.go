package cli

import (
	"context"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) skillCommand() *cobra.Command {
	commands := a.switches("skill", "csv-tools", func(ctx context.Context, s library.SwitchSkill) error {
		return show(ctx, a, api.SwitchSkill, s, func(skill library.SkillInfo) { a.printStatus(skill.Name, skill.Status) })
	})
	commands = append(commands, a.listSkillsCommand(), a.viewSkillCommand(), a.searchCommand(), a.newSkillCommand())
	commands = append(commands, a.versionCommands()...)
	return group("skill", "Find, read, switch and grant skills", append(commands, a.grantCommands()...)...)
}

func surfaceFlag(cmd *cobra.Command, v *library.Viewer) {
	wordFlag(cmd, &v.Surface, "surface", "as the main agent sees it, or a job", library.Main, library.Job)
}

func (a *app) listSkillsCommand() *cobra.Command {
	var r library.ListSkills
	cmd := a.command("list", "List an agent's catalog", "kraal skill list --agent analyst --all", func(ctx context.Context, _ []string) error {
		r.Agent = a.viewer()
		if r.All {
			return show(ctx, a, api.ListSkills, r, table(&a.printer, "no skills", "NAME\tSTATE\tLISTED\tWHY", func(s library.SkillInfo) []any {
				return []any{s.Name, onOrOff(s.Status), yesOrBlank(s.Listed), s.Reason}
			}))
		}
		return show(ctx, a, api.ListSkills, r, table(&a.printer, "no skills; --all shows any that are off", "NAME\tDESCRIPTION", func(s library.SkillInfo) []any {
			return []any{s.Name, brief(s.Description)}
		}))
	})
	surfaceFlag(cmd, &r.Viewer)
	cmd.Flags().BoolVar(&r.All, "all", false, "add those that are off or hidden, and say why")
	return cmd
}

func (a *app) viewSkillCommand() *cobra.Command {
	var r library.ViewSkill
	cmd := a.command("view NAME [FILE]", "Print a skill's instructions and lessons, or one of its files", "kraal skill view csv-tools scripts/profile.py",
		func(ctx context.Context, args []string) error {
			r.Agent, r.Name, r.File = a.viewer(), args[0], optional(args, 1)
			return show(ctx, a, api.ViewSkill, r, func(v *load.View) {
				text := v.Text()
				if v.File == "" {
					text = inert(text)
				}
				_, _ = io.WriteString(a.stdout, text)
			})
		})
	surfaceFlag(cmd, &r.Viewer)
	return cmd
}

func (a *app) searchCommand() *cobra.Command {
	var r library.SearchSkills
	cmd := a.command("search QUERY...", "Find skills by name, description and tags", "kraal skill search profile a spreadsheet",
		func(ctx context.Context, args []string) error {
			r.Agent, r.Query = a.viewer(), strings.Join(args, " ")
			return show(ctx, a, api.SearchSkills, r, table(&a.printer, "no skill matches", "NAME\tDESCRIPTION", func(hit library.Hit) []any {
				return []any{hit.Name, brief(hit.Description)}
			}))
		})
	surfaceFlag(cmd, &r.Viewer)
	cmd.Flags().IntVar(&r.Limit, "limit", 10, "the most skills to list")
	return cmd
}

func (a *app) newSkillCommand() *cobra.Command {
	return a.command("new DIR", "Make a working skill to start from", "kraal skill new word-count", func(_ context.Context, args []string) error {
		files, err := load.Scaffold(args[0])
		if err != nil {
			return err
		}
		return a.print(map[string]any{"dir": args[0], "files": files}, func() {
			path := args[0]
			if !strings.Contains(path, "/") {
				path = "./" + path
			}
			a.say("%s", strings.Join(files, "\n"))
			a.note("try it with `kraal run --skill %s --script %s`", path, load.ScaffoldScript)
		})
	})
}

func (a *app) versionCommands() []*cobra.Command {
	versions := table(&a.printer, "no versions", "DIGEST\tADDED\tBY\tSTATE\tSOURCE", func(v library.VersionInfo) []any {
		var state []string
		for _, s := range []struct {
			is   bool
			word string
		}{{v.Current, "in use"}, {v.Pinned, "pinned"}, {len(v.Agents) > 0, "pinned for " + strings.Join(v.Agents, ", ")}, {v.Blocked, "blocked"}} {
			if s.is {
				state = append(state, s.word)
			}
		}
		return []any{shortDigest(v.Digest), clock(v.Added), v.Actor, strings.Join(state, "; "), v.Source}
	})
	withDigest := func(do func(ctx context.Context, name, digest string) error) func(context.Context, []string) error {
		return func(ctx context.Context, args []string) error {
			name, digest, _ := strings.Cut(args[0], "@")
			if digest == "" {
				return usagef("name a version, as in %s@4be1c09a; `kraal skill versions %[1]s` lists them", name)
			}
			return do(ctx, name, digest)
		}
	}
	block := func(lift bool) func(context.Context, []string) error {
		return withDigest(func(ctx context.Context, name, digest string) error {
			return show(ctx, a, api.BlockVersion, library.Block{Agent: a.agent, Name: name, Digest: digest, Lift: lift}, versions)
		})
	}
	return []*cobra.Command{
		a.command("versions NAME", "List the versions of a skill or plugin", "kraal skill versions xlsx", func(ctx context.Context, args []string) error {
			return show(ctx, a, api.ListVersions, api.Named{Agent: a.agent, Name: args[0]}, versions)
		}),
		a.command("use NAME@DIGEST", "Pin one agent, or everyone, to a version; NAME@latest unpins", "kraal skill use xlsx@4be1c09a --agent analyst",
			withDigest(func(ctx context.Context, name, digest string) error {
				return show(ctx, a, api.UseVersion, library.Use{Agent: a.agent, Name: name, Digest: digest}, versions)
			})),
		a.command("block NAME@DIGEST", "Bar a version from every agent and job, running ones too", "kraal skill block xlsx@4be1c09a", block(false)),
		a.command("unblock NAME@DIGEST", "Lift a block", "kraal skill unblock xlsx@4be1c09a", block(true)),
	}
}

func (a *app) grantCommands() []*cobra.Command {
	var grant library.Grant
	granted := func(skill library.SkillInfo) {
		if len(skill.Hosts)+len(skill.Secrets) == 0 {
			a.say("%s has no grants", skill.Name)
		}
		a.field("hosts", strings.Join(skill.Hosts, ", "))
		a.field("secrets", strings.Join(skill.Secrets, ", "))
	}
	commands := []*cobra.Command{
		a.command("grant NAME", "Give a skill's scripts hosts and secrets, for one agent or everyone", "kraal skill grant weather --host api.example.com --secret API_TOKEN",
			func(ctx context.Context, args []string) error {
				grant.Agent, grant.Name = a.agent, args[0]
				return show(ctx, a, api.GrantSkill, grant, granted)
			}),
		a.command("revoke NAME", "Take back the named hosts and secrets, or all", "kraal skill revoke weather --secret API_TOKEN",
			func(ctx context.Context, args []string) error {
				grant.Agent, grant.Name = a.agent, args[0]
				return show(ctx, a, api.RevokeSkill, library.Revoke(grant), granted)
			}),
	}
	for _, cmd := range commands {
		cmd.Flags().StringArrayVar(&grant.Hosts, "host", nil, "a `name`, *.domain or address, with an optional :port (repeatable)")
		cmd.Flags().StringArrayVar(&grant.Secrets, "secret", nil, "a secret's `name` (repeatable)")
	}
	return commands
}
