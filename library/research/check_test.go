package research

import (
	"strings"
	"testing"
)

func TestCheckRefusesAFalseReport(t *testing.T) {
	const cited = "— [2] `jobs.md`"
	for _, c := range []struct{ name, old, new, want string }{
		{"a changed word", "runs out", "never ends", "does not say that"},
		{"words left out", "its lease runs out and ", "", "does not say that"},
		{"an added line", "checkpoint.\n", "checkpoint.\nIt never fails.\n", "does not say that"},
		{"an added quotation", "## Sources quoted", "> Jobs never fail.\n\n" + cited, "does not say that"},
		{"one within a list", "## Sources quoted", "- > Jobs never fail.\n\n  " + cited, "does not say that"},
		{"one in HTML", "## Sources quoted", "<blockquote>Jobs never fail.</blockquote>", "cannot be checked"},
		{"another source", cited, "— [1] `garden.md`", `"garden.md" does not say that`},
		{"another path", cited, "— [2] `garden.md`", `source 2 is "jobs.md"`},
		{"no such source", cited, "— [3] `jobs.md`", "there is no source 3"},
		{"no citation", cited, "", "no citation follows"},
		{"no quotation", "> ", "", "quotes no source"},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := newJob(t, files{"garden.md": gardenPage, "jobs.md": jobsPage})
			report := strings.Replace(j.research(crashQuestion), c.old, c.new, 1)
			must(t, j.WriteFile("report/report.md", []byte(report), 0o644))
			_, err := check(j.Root)
			wantError(t, err, c.want)
		})
	}
}

func TestCheckRefusesAChangedSource(t *testing.T) {
	for _, name := range []string{"jobs.md", "garden.md"} {
		j := newJob(t, files{"garden.md": gardenPage, "jobs.md": jobsPage})
		j.research(crashQuestion)
		must(t, j.WriteFile(name, []byte(j.read(name)+"\nJobs never fail.\n"), 0o644))
		_, err := check(j.Root)
		wantError(t, err, `"`+name+`", has changed`)
		must(t, j.Remove(name))
		_, err = check(j.Root)
		wantError(t, err, name)
	}
}

func TestCheckAllowsOtherWrappingAndMarkup(t *testing.T) {
	j := newJob(t, files{"jobs.md": jobsPage})
	j.research(crashQuestion)
	must(t, j.WriteFile("report/report.md", []byte("> its **lease**\r\n> runs out\r\n\r\n[1] jobs.md\r\n"), 0o644))
	_, err := check(j.Root)
	must(t, err)
}
