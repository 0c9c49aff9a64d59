package cli

import (
	"context"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/library"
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
