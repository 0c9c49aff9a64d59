package modelloop

import (
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// fact returns the lesson in a failure that Kraal itself classified, or "". All
// that it takes from the message is one name, so no script can write a sentence.
func fact(failure *api.Error) string {
	for _, kind := range [][2]string{
		{`^the script passed its time limit of ([\w.]{1,20})`, "Its scripts have run past their time limit of %s. Give them less to do at once, or a longer timeout."},
		{`: the Python module ([\w.]{1,80}) is not installed$`, "Its scripts have failed because the worker lacks the Python module %s."},
		{`: the Node package ([\w@./-]{1,80}) is not installed$`, "Its scripts have failed because the worker lacks the Node package %s."},
		{`: it may not reach ([\w.:\[\]-]{1,100})$`, "Its scripts have failed because they may not reach %s. Only an operator can grant that."},
		{` did not write the required output ([\w./*-]{1,80})$`, "Its scripts have ended without writing the required output %s. Check their arguments."},
	} {
		if match := regexp.MustCompile(kind[0]).FindStringSubmatch(failure.Message); match != nil {
			return fmt.Sprintf(kind[1], match[1])
		}
	}
	return ""
}

// faults returns the failures of a job's skills.
func faults(job *api.Record) (all []api.Fault) {
	for _, run := range slices.Concat(job.FailedRuns, job.Runs) {
		if run.Error != nil && len(run.Skills) == 1 {
			all = append(all, api.Fault{Skill: run.Skills[0].Name, Error: run.Error})
		}
	}
	if job.Talk != nil && job.Talk.Fault != nil {
		all = append(all, *job.Talk.Fault)
	}
	return all
}

// reflectOnFacts proposes each fact with the jobs that show it. It renews a due
// lesson whose fact has come up since its last review, and leaves the rest to lapse.
func reflectOnFacts(dossier api.Dossier) (r library.Reflection) {
	latest := map[[2]string]time.Time{}
	for _, job := range dossier.Jobs {
		for _, fault := range faults(job) {
			text := fact(fault.Error)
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
	return r
}
