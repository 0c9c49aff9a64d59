package cli

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

func (a *app) auditCommand() *cobra.Command {
	return group("audit", "Read, question and prove the history",
		a.auditLogCommand(), a.auditStateCommand(), a.impactCommand(), a.verifyCommand(), a.sealCommand(), a.sealKeyCommand(), a.exportCommand())
}

func (a *app) auditLogCommand() *cobra.Command {
	var (
		filter       audit.Filter
		since, until string
		follow       bool
	)
	cmd := a.command("log", "Print the events, one a line",
		"kraal audit log --job 3f2a9c1e\nkraal audit log --agent analyst --skill xlsx --since 24h\nkraal audit log --type skill --follow --json",
		func(ctx context.Context, _ []string) (err error) {
			if filter.Since, _, err = parsePeriod("--since", since); err != nil {
				return err
			}
			if _, filter.Until, err = parsePeriod("--until", until); err != nil {
				return err
			}
			client, err := a.connect()
			if err != nil {
				return err
			}
			each := func(e events.Event) error { return a.print(e, func() { a.printEvent(e) }) }
			if filter.Agent = a.agent; filter.Job != "" {
				return audit.JobLog(ctx, client, filter, follow, each)
			}
			return audit.Log(ctx, client.Log(), filter, follow, each)
		})
	flags := cmd.Flags()
	flags.StringVar(&filter.Job, "job", "", "only the events of the job with this `id`")
	flags.StringVar(&filter.Skill, "skill", "", "only the events that concern the skill or plugin of this `name`")
	flags.StringVar(&filter.Actor, "actor", "", "only what the user, agent or worker of this `name` did")
	flags.StringVar(&filter.Type, "type", "", "only events of this `type`, such as job.failed, or of all under job")
	flags.StringVar(&since, "since", "", "only events from this `time` on: "+userfile.PeriodForms)
	flags.StringVar(&until, "until", "", "only events up to this `time`")
	flags.BoolVarP(&follow, "follow", "f", false, "go on with new events")
	return cmd
}

func (a *app) printEvent(e events.Event) {
	data, _ := json.Marshal(e.Data) // it was decoded from JSON
	detail := strings.TrimSuffix(library.Clip(string(data), 100), "{}")
	if e.Reason != "" {
		detail = "(" + e.Reason + ") " + detail
	}
	a.say("%6d  %s  %-18s %-8s  %s", e.Seq, clock(e.Time), e.Type, api.ShortID(e.Job), oneLine(e.Actor+" "+detail))
}

// parsePeriod reads a flag's time as local. Both instants are zero for "".
func parsePeriod(flag, text string) (first, last time.Time, err error) {
	first, last, ok := userfile.Period(text, time.Now())
	if !ok && text != "" {
		err = usagef("%s takes a time (%s), not %q", flag, userfile.PeriodForms, text)
	}
	return first, last, err
}
