package modelloop

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// fact returns the lesson in a failure that Kraal itself classified, or "". All
// that it takes from the message is one short name, so no script can write a sentence.
func fact(fault api.Fault) string {
	if len(fault.Denied) > 0 && len(fault.Denied[0]) <= 60 {
		return fmt.Sprintf("Its scripts have failed after they were refused the host %s. Only an operator can grant that.", fault.Denied[0])
	}
	for _, kind := range [][2]string{
		{`^the script passed its time limit of ([\w.]{1,20})`, "Its scripts have run past their time limit of %s. Give them less to do at once, or a longer timeout."},
		{`: the Python module (\w{1,30})(?:\.\S*)? is not installed$`, "Its scripts have failed because the worker lacks the Python module %s."},
		{`: the Node package ((?:@[\w-]{1,20}/)?[\w-]{1,30})(?:/\S*)? is not installed$`, "Its scripts have failed because the worker lacks the Node package %s."},
		{` did not write the required output ([\w./*-]{1,80})$`, "Its scripts have ended without writing the required output %s. Check their arguments."},
	} {
		if match := regexp.MustCompile(kind[0]).FindStringSubmatch(fault.Error.Message); match != nil {
			return fmt.Sprintf(kind[1], match[1])
		}
	}
	return ""
}

// faults returns the failures of a job's skills' scripts. A command's are not a skill's.
func faults(ctx context.Context, store events.Store, job *api.Record) (all []api.Fault, _ error) {
	own, err := job.Steps.Load(ctx, store)
	if err != nil {
		return nil, err
	}
	steps := slices.Concat(own, job.Workflow)
	for _, run := range slices.Concat(job.FailedRuns, job.Runs) {
		if run.Error == nil || steps[run.Step-1].Script == "" {
			continue
		}
		fault := api.Fault{Skill: run.Skills[0].Name, Error: run.Error}
		if report, err := run.Report.Load(ctx, store); err != nil {
			return nil, err
		} else if report != nil {
			fault.Denied = report.Receipt.Denied
		}
		all = append(all, fault)
	}
	if job.Talk != nil && job.Talk.Fault != nil {
		all = append(all, *job.Talk.Fault)
	}
	return all, nil
}

// reflectOnFacts proposes each fact with the jobs that show it. It renews a due
// lesson whose fact has come up since its last review, and leaves the rest to lapse.
func reflectOnFacts(ctx context.Context, store events.Store, dossier api.Dossier) (r library.Reflection, _ error) {
	latest := map[[2]string]time.Time{}
	for _, job := range dossier.Jobs {
		all, err := faults(ctx, store, job)
		if err != nil {
			return r, err
		}
		for _, fault := range all {
			text := fact(fault)
			if text == "" {
				continue
			}
			i := slices.IndexFunc(r.Lessons, func(p library.Proposal) bool { return p.Skill == fault.Skill && p.Text == text })
			if i < 0 {
				i, r.Lessons = len(r.Lessons), append(r.Lessons, library.Proposal{Skill: fault.Skill, Text: text})
			}
			r.Lessons[i].Evidence, latest[[2]string{fault.Skill, text}] = append(r.Lessons[i].Evidence, job.ID), job.FinishedAt
		}
	}
	slices.SortStableFunc(r.Lessons, func(a, b library.Proposal) int { return len(b.Evidence) - len(a.Evidence) })
	for _, lesson := range dossier.Due {
		if latest[[2]string{lesson.Skill, lesson.Text}].After(lesson.ReviewAfter.Add(-library.ReviewPeriod)) {
			r.Reviews = append(r.Reviews, library.Review{Lesson: lesson.ID, Verdict: library.Renew})
		}
	}
	return r, nil
}
