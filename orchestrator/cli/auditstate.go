package cli

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

func (a *app) auditStateCommand() *cobra.Command {
	var (
		at      string
		request audit.StateRequest
	)
	cmd := a.command("state", "Show jobs, skills, grants and lessons as they stood at an event or a time",
		"kraal audit state --at 1042\nkraal audit state --at '2027-01-31 14:30' --agent analyst",
		func(ctx context.Context, _ []string) (err error) {
			if request.At.Seq, err = strconv.ParseUint(at, 10, 64); err != nil {
				request.At.Seq = 0
				_, request.At.Time, err = parsePeriod("--at, unless it is an event's number,", at)
			} else if request.At.Seq == 0 {
				err = usagef("events are numbered from 1")
			}
			if err != nil {
				return err
			}
			client, err := a.connect()
			if err != nil {
				return err
			}
			progress, done := a.progress()
			request.Agent, request.Progress = a.agent, progress
			state, err := audit.StateAt(ctx, client, request)
			if done(); err != nil {
				return err
			}
			return a.print(state, func() { a.printState(state) })
		})
	cmd.Flags().StringVar(&at, "at", "", "an event's number, or a `time`: "+userfile.PeriodForms+" (default now)")
	cmd.Flags().IntVar(&request.Finished, "limit", 50, "list this `many` of the newest finished jobs, beside all unfinished ones")
	return cmd
}

func (a *app) printState(s audit.State) {
	var totals []string
	for _, status := range api.Statuses() {
		if n := s.Totals[status]; n > 0 {
			totals = append(totals, fmt.Sprint(n, " ", status))
		}
	}
	a.field("event", strings.TrimSpace(fmt.Sprint(s.Seq, "  ", clock(s.Time))))
	a.field("jobs", cmp.Or(strings.Join(totals, ", "), "none"))
	a.field("agents", strings.Join(s.Agents, ", "))
	section(a, s.Jobs, "JOB\tAGENT\tSTATUS\tATTEMPT\tWORKER\tTITLE", func(j audit.JobState) []any {
		return []any{api.ShortID(j.ID), j.Agent, j.Status, j.Attempt, j.Worker, brief(cmp.Or(j.Title, j.Task, j.Template, j.Kind))}
	})
	whose := strings.ToUpper("for " + cmp.Or(a.agent, api.DefaultAgent))
	section(a, s.Plugins, "PLUGIN\tVERSION\t"+whose, func(p library.PluginInfo) []any { return []any{p.Name, shortDigest(p.Digest), p.Reason} })
	section(a, s.Skills, "SKILL\tVERSION\t"+whose+"\tGRANTED", func(k library.SkillInfo) []any {
		return []any{k.Name, shortDigest(k.Digest), k.Reason, grantedText(k.Access)}
	})
	section(a, s.Lessons, "LESSON\tAGENT\tSKILL\tSTATE\tTEXT", func(l library.Lesson) []any {
		return []any{api.ShortID(l.ID), l.Agent, l.Skill, cmp.Or(l.RetiredReason, "live"), brief(l.Text)}
	})
	section(a, s.Schedules, "SCHEDULE\tAGENT\tCRON\tNEXT", func(c api.Schedule) []any { return []any{c.Name, c.Agent, c.Cron, clock(c.Next)} })
}

func grantedText(access library.Access) string {
	return strings.TrimSpace(strings.Join(access.Hosts, " ") + " " + strings.Join(access.Secrets, " "))
}
