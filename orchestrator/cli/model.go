package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// budgetFlags binds --PREFIX-turns, -tokens and -time.
func budgetFlags(cmd *cobra.Command, prefix, whose string, b *api.Budget) {
	flags := cmd.Flags()
	flags.IntVar(&b.Turns, prefix+"-turns", 0, "the most calls of a model "+whose)
	flags.Int64Var(&b.Tokens, prefix+"-tokens", 0, "the most tokens, not counting cached ones, "+whose)
	flags.TextVar(&b.Time, prefix+"-time", b.Time, "the most running `time` with a model "+whose)
}

func (a *app) raiseCommand() *cobra.Command {
	var r api.Raise
	cmd := a.command("raise ID", "Raise a job's budget, and let it go on", "kraal job raise 3f2a9c1e --max-turns 400",
		func(ctx context.Context, args []string) error {
			r.ID = args[0]
			return work(ctx, a, api.RaiseBudget, r, a.printOutcome)
		})
	budgetFlags(cmd, "max", "for the job in all", &r.Budget)
	return cmd
}

func describeBudget(b api.Budget) string {
	var limits []string
	if b.Turns > 0 {
		limits = append(limits, count(b.Turns, "turn"))
	}
	if b.Tokens > 0 {
		limits = append(limits, count(int(b.Tokens), "token"))
	}
	if b.Time > 0 {
		limits = append(limits, b.Time.String())
	}
	return strings.Join(limits, ", ")
}

func (a *app) printTalk(job api.Job) {
	if a.field("model", job.Model); job.Model == "" {
		return
	}
	u := job.Usage
	a.field("parent", job.Parent)
	a.field("usage", fmt.Sprintf("%s, %s (%d in, %d out, and %d cached), %s", count(u.Turns, "turn"), count(int(u.Tokens()), "token"),
		u.Input, u.Output, u.Cached, time.Duration(u.Time).Round(time.Millisecond)))
	a.field("budget", describeBudget(job.Budget))
}

// modelReply returns the result of a model's job.
func modelReply(job api.Job) (reply string, ok bool) {
	ok = job.Kind == api.KindModel && job.Status == api.Succeeded && json.Unmarshal(job.Result, &reply) == nil
	return reply, ok
}

// trail prints a job's trajectory as it grows.
type trail struct {
	*app
	whole bool // or a line of progress for each entry
	shown int
}

// catchUp prints the entries that are new.
func (t *trail) catchUp(ctx context.Context, id string) error {
	entries, err := orchestrator.Call(ctx, t.client, api.ReadTrajectory, api.TrajectoryRequest{ID: id, After: t.shown})
	for _, entry := range entries {
		if t.shown = entry.Number; t.whole {
			err = cmp.Or(err, t.print(entry, func() { t.printEntry(entry) }))
			continue
		}
		for _, call := range entry.Calls {
			t.note("[%d] %s", entry.Number, brief(call.Tool+" "+call.Args))
		}
		if entry.Failed || entry.Kind == api.CheckEntry {
			lines := strings.Split(strings.TrimSpace(entry.Text), "\n") // a command's last words, and then its status
			lines = slices.DeleteFunc(lines, func(line string) bool { return strings.HasPrefix(line, "[wrote ") })
			t.note("[%d] %s: %s", entry.Number, entryLabel(entry), library.Clip(oneLine(strings.Join(lines[max(0, len(lines)-2):], " ")), 240))
		}
	}
	return err
}

// follow follows a job, and keeps up with its trajectory if it has one.
func (t *trail) follow(ctx context.Context, id string, o orchestrator.Observer) (api.Job, error) {
	idle := o.Idle
	o.Idle = func(job api.Job) bool {
		if job.Entries > t.shown {
			_ = t.catchUp(ctx, job.ID) // the last call tries again, and reports
		}
		return idle != nil && idle(job)
	}
	job, err := t.client.Follow(ctx, id, o)
	if err == nil && job.Entries > t.shown {
		err = t.catchUp(ctx, job.ID)
	}
	return job, err
}

func entryLabel(entry api.Entry) string {
	label := cmp.Or(entry.Tool, string(entry.Kind))
	if entry.Failed {
		label += " failed"
	}
	return label
}

func (a *app) printEntry(entry api.Entry) {
	heading := fmt.Sprintf("[%d] %s", entry.Number, entryLabel(entry))
	if u := entry.Usage; u.Turns > 0 {
		heading += fmt.Sprintf(" (tokens: %d in, %d out, %d cached)", u.Input, u.Output, u.Cached)
	}
	a.say("%s", strings.TrimSpace(heading+"\n"+entry.Text))
	for _, call := range entry.Calls {
		a.say("calls %s %s", call.Tool, call.Args)
	}
	a.say("")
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

func (a *app) dreamCommand() *cobra.Command {
	return a.command("dream", "Learn lessons from an agent's recent jobs, and review those that are due", "kraal lesson dream --agent analyst",
		func(ctx context.Context, _ []string) error {
			client, err := a.connectForWork(ctx)
			if err != nil {
				return err
			}
			job, err := orchestrator.Call(ctx, client, api.Dream, api.DreamRequest{ID: api.NewID(), Agent: a.agent})
			if problem.Is(err, problem.Conflict) { // which is no failure
				return a.print(nil, func() { a.note("%s", explain(problem.From(err))) })
			} else if err == nil {
				job, err = a.attend(ctx, job)
			}
			if err != nil {
				return err
			}
			return a.conclude(job, func() {
				var learned api.Learned
				if job.Status != api.Succeeded || json.Unmarshal(job.Result, &learned) != nil {
					a.note("%s", outcome(job))
					return
				}
				for _, why := range learned.Dropped {
					a.note("dropped %s", why)
				}
				a.say("added %s, renewed %d and retired %d", count(learned.Added, "lesson"), learned.Renewed, learned.Retired)
			})
		})
}
