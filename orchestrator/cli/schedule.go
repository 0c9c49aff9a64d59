package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) scheduleCommand() *cobra.Command {
	list := a.command("list", "List schedules: every agent's, unless one is named", "kraal schedule list", func(ctx context.Context, _ []string) error {
		return show(ctx, a, api.ListSchedules, api.AgentName{Agent: a.agent},
			table(&a.printer, "no schedules", "NAME\tAGENT\tCRON\tZONE\tNEXT\tLAST JOB", func(s api.Schedule) []any {
				return []any{s.Name, s.Agent, s.Cron, s.Zone, clock(s.Next), api.ShortID(s.LastJob)}
			}))
	})
	remove := a.command("remove NAME", "End a schedule; its jobs go on", "kraal schedule remove nightly", func(ctx context.Context, args []string) error {
		return show(ctx, a, api.RemoveSchedule, api.ScheduleRemoved{Agent: a.agent, Name: args[0]}, func(r api.ScheduleRemoved) {
			a.say("removed the schedule %s", r.Name)
		})
	})
	return group("schedule", "Run jobs at set times", a.setScheduleCommand(), list, remove)
}

func (a *app) setScheduleCommand() *cobra.Command {
	var (
		flags jobFlags
		zone  string
	)
	cmd := a.command("set NAME CRON"+jobArgs, "Make or replace a schedule", `kraal schedule set nightly "30 2 * * *" --zone Europe/Paris -f job.yaml`,
		func(ctx context.Context, args []string) error {
			job, err := flags.request(a, args[2:], 2)
			if err != nil {
				return err
			}
			client, err := flags.ready(ctx, a, &job)
			if err == nil {
				err = client.Prepare(ctx, &job)
			}
			if err != nil {
				return err
			}
			return show(ctx, a, api.SetSchedule, api.ScheduleRequest{Name: args[0], Cron: args[1], Zone: zone, Job: job}, func(s api.Schedule) {
				a.say("%s next runs at %s, your time", s.Name, clock(s.Next))
			})
		})
	cmd.Aliases = []string{"add"}
	cmd.Flags().StringVar(&zone, "zone", "UTC", "the time `zone` of CRON")
	flags.bind(a, cmd)
	return cmd
}
