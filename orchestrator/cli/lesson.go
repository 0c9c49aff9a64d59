package cli

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

func (a *app) lessonCommand() *cobra.Command {
	add := a.command("add SKILL TEXT", "Add a note that one agent sees after a skill's instructions",
		`kraal lesson add csv-tools "Exports from finance use semicolons." --agent analyst`,
		func(ctx context.Context, args []string) error {
			return show(ctx, a, api.AddLesson, library.AddLesson{ID: api.NewID(), Agent: a.agent, Skill: args[0], Text: args[1]}, func(l library.Lesson) {
				a.say("added lesson %s on %s for %s", api.ShortID(l.ID), l.Skill, l.Agent)
			})
		})
	list := a.command("list [SKILL]", "List an agent's lessons, the retired ones too", "kraal lesson list csv-tools --agent analyst",
		func(ctx context.Context, args []string) error {
			return show(ctx, a, api.ListLessons, api.Named{Agent: a.viewer(), Name: optional(args, 0)},
				table(&a.printer, "no lessons", "ID\tSKILL\tADDED\tBY\tEVIDENCE\tREVIEW\tRETIRED\tTEXT", func(l library.Lesson) []any {
					var evidence []string
					for _, job := range l.Evidence {
						evidence = append(evidence, api.ShortID(job))
					}
					review := ""
					if l.ReviewAfter != nil {
						review = l.ReviewAfter.Local().Format(time.DateOnly)
					}
					return []any{api.ShortID(l.ID), l.Skill, clock(l.Added), l.Author, library.Clip(strings.Join(evidence, ","), 36), review, l.RetiredReason, l.Text}
				}))
		})
	retire := a.command("retire ID", "Take a lesson out of its skill's view", "kraal lesson retire 9c1e3f2a --reason 'fixed upstream'",
		func(ctx context.Context, args []string) error {
			return show(ctx, a, api.RetireLesson, library.RetireLesson{Agent: a.agent, ID: args[0]}, func(l library.Lesson) {
				a.say("retired lesson %s", api.ShortID(l.ID))
			})
		})
	return group("lesson", "Keep notes on how an agent should use a skill", add, list, retire, a.dreamCommand())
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
