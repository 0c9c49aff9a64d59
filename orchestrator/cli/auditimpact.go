package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

func (a *app) impactCommand() *cobra.Command {
	var job string
	cmd := a.command("impact [SKILL[@DIGEST]]", "Show what came of a skill, or with --job what went into a job's artifacts",
		"kraal audit impact xlsx@9f2c41\nkraal audit impact --job 3f2a9c1e",
		func(ctx context.Context, args []string) error {
			if (job == "") == (optional(args, 0) == "") {
				return usagef("kraal audit impact needs either a SKILL or --job")
			}
			client, err := a.connect()
			if err != nil {
				return err
			}
			if job != "" {
				provenance, err := audit.JobProvenance(ctx, client, job)
				if err != nil {
					return err
				}
				return a.print(provenance, func() { a.printProvenance(provenance) })
			}
			progress, done := a.progress()
			impact, err := audit.SkillImpact(ctx, client, args[0], a.agent, progress)
			if done(); err != nil {
				return err
			}
			return a.print(impact, func() { a.printImpact(impact) })
		})
	cmd.Flags().StringVar(&job, "job", "", "trace the job with this `id`")
	return cmd
}

func (a *app) printImpact(impact audit.Impact) {
	digests := map[string]bool{} // one version may be installed for several owners
	for _, v := range impact.Versions {
		digests[v.Digest] = true
	}
	a.say("%s: %s, used by %s", impact.Name, count(len(digests), "version"), count(len(impact.Jobs), "job"))
	section(a, impact.Versions, "VERSION\tINSTALLED\tBY\tFROM\tBLOCKED", func(v library.VersionInfo) []any {
		return []any{shortDigest(v.Digest), clock(v.Added), v.Actor, v.Source, yesOrBlank(v.Blocked)}
	})
	section(a, impact.Changes, "EVENT\tTIME\tBY\tFOR\tTHEN\tTHROUGH", func(c audit.Change) []any {
		then := shortDigest(c.Digest) + " off"
		if c.Digest == "" {
			then = "another version"
		} else if c.Enabled {
			then = shortDigest(c.Digest) + " on " + grantedText(c.Access)
		}
		return []any{c.Seq, clock(c.Time), c.Actor, cmp.Or(c.Agent, "everyone"), then, brief(c.Type + " " + c.Reason)}
	})
	section(a, impact.Jobs, "JOB\tAGENT\tSTATUS\tFIRST USE\tVERSION\tARTIFACTS", func(j *audit.Affected) []any {
		var paths []string
		for _, artifact := range j.Artifacts {
			paths = append(paths, artifact.Path)
		}
		if j.Erased {
			paths = []string{"(erased)"}
		}
		return []any{api.ShortID(j.ID), j.Agent, j.Status, clock(j.Uses[0].Time), shortDigest(j.Uses[0].Digest), brief(strings.Join(paths, ", "))}
	})
}

// printProvenance tells a job in order, so that what is behind an artifact stands above it.
func (a *app) printProvenance(p audit.Provenance) {
	type fact struct {
		seq        uint64
		what, text string
	}
	var facts []fact
	add := func(seq uint64, what, format string, args ...any) {
		facts = append(facts, fact{seq, what, fmt.Sprintf(format, args...)})
	}
	if p.Template != nil {
		add(p.Job.Seq, "template", "%s@%s", p.Template.Name, shortDigest(p.Template.Digest))
	}
	if p.Origin != "" {
		add(p.Job.Seq, "origin", "job %s", api.ShortID(p.Origin))
	}
	for _, id := range p.After {
		add(p.Job.Seq, "after", "job %s", api.ShortID(id))
	}
	for _, id := range p.Children {
		add(p.Job.Seq, "child", "job %s", api.ShortID(id))
	}
	for _, input := range p.Inputs {
		add(p.Job.Seq, "input", "%s, sha256 %s", input.Path, shortDigest(input.SHA256))
	}
	for _, use := range p.Skills {
		add(use.Seq, "skill", "%s@%s", use.Name, shortDigest(use.Digest))
	}
	for _, lesson := range p.Lessons {
		add(lesson.Seq, "lesson", "%s by %s: %s", api.ShortID(lesson.ID), lesson.Author, brief(lesson.Text))
	}
	for _, r := range p.Receipts {
		add(r.Seq, "receipt", "%s", strings.Join(slices.Concat([]string{r.Tier, r.Interpreter}, r.Allowed), " "))
	}
	for _, v := range p.Approvals {
		what := "message"
		if v.Approved != nil {
			what = map[bool]string{true: "approved", false: "rejected"}[*v.Approved]
		}
		add(v.Seq, what, "by %s: %s", v.Actor, brief(v.Tool+" "+v.Args+" "+v.Text))
	}
	for _, artifact := range p.Artifacts {
		add(artifact.Seq, "artifact", "%s, sha256 %s, from %s", artifact.Path, shortDigest(artifact.SHA256), artifact.Source)
	}
	slices.SortStableFunc(facts, func(x, y fact) int { return cmp.Compare(x.seq, y.seq) })
	if a.say("job %s of %s %s", api.ShortID(p.Job.ID), p.Job.Agent, p.Job.Status.Phrase()); p.Job.Erased {
		a.say("its files were erased")
	}
	section(a, facts, "EVENT\tWHAT\tWHICH", func(f fact) []any { return []any{f.seq, f.what, f.text} })
}
