package research

import (
	"slices"
	"strings"
	"testing"
)

func TestInputsNamedLikeTheTemplate(t *testing.T) {
	for input, report := range map[string]string{
		"AGENTS.md":         "report/report.md",
		"sources":           "report/report.md",
		"sources/README.md": "report/report.md",
		"playbooks/cite.md": "report/report.md",
		"runs/1/notes.md":   "report/report.md",
		".git/notes.md":     "report/report.md",
		"report/jobs.md":    "report/report.md",
		"report/report.md":  "report/report-2.md",
		"report":            "report-2/report.md",
	} {
		t.Run(input, func(t *testing.T) {
			j := newJob(t, files{input: jobsPage})
			wantText(t, j.research(crashQuestion), crashAnswer, "[1] `"+input+"`")
			if r := j.register(); len(r.Sources) != 1 || len(r.Skipped) != 0 || r.Report != report {
				t.Errorf("got %+v, want one source and a report at %s", r, report)
			}
			if j.read(input) != jobsPage {
				t.Error("the input was changed")
			}
		})
	}
}

func TestSkippedInputsAreNamed(t *testing.T) {
	j := newJob(t, files{
		"docs/a.md":        jobsPage,
		"docs/b.md":        jobsPage,
		"docs/earlier.md":  newJob(t, files{"jobs.md": jobsPage}).research(crashQuestion),
		"docs/empty.md":    " \n",
		"docs/huge.txt":    "",
		"docs/latin.txt":   "caf\xe9",
		"docs/paper.ODT":   "PK",
		"docs/program":     "\x7fELF\x00",
		"docs/.git/HEAD":   "ref",
		"docs/nested.html": strings.Repeat("<div>", 5000),
		"docs/nested.md":   strings.Repeat("> ", 5000) + "deep",
	})
	must(t, j.Symlink("a.md", "docs/link.md"))
	must(t, j.WriteFile("docs/huge.txt", make([]byte, maxSourceSize+1), 0o644))
	wantText(t, j.research(crashQuestion), "from 1 source ",
		"`docs/b.md`: a copy of docs/a.md",
		"`docs/earlier.md`: an earlier brief",
		"`docs/empty.md`: holds no text",
		"`docs/huge.txt`: larger than 32 MiB",
		"`docs/latin.txt`, `docs/program`: not text in UTF-8",
		"`docs/paper.ODT`: .odt is not Markdown",
		"`docs/.git/`: a folder that a tool keeps",
		"`docs/nested.html`: its HTML cannot be read",
		"`docs/nested.md`: its Markdown nests",
		"`docs/link.md`: a link")
}

func TestCollectingAgainFindsTheSameSources(t *testing.T) {
	j := newJob(t, files{"jobs.md": jobsPage, "garden.md": gardenPage})
	j.research(crashQuestion)
	first := j.register()
	j.research("When is the greenhouse watered?")
	if again := j.register(); !slices.Equal(again.Sources, first.Sources) || again.Report != first.Report {
		t.Errorf("got %+v, then %+v", first, again)
	}
}

func TestNothingToResearch(t *testing.T) {
	for _, c := range []struct {
		inputs         files
		question, want string
	}{
		{nil, crashQuestion, "there are no documents"},
		{files{"paper.odt": "PK"}, crashQuestion, `skipped "paper.odt" (.odt is not`},
		{files{"jobs.md": jobsPage}, "", "there is no question"},
		{files{"jobs.md": jobsPage}, " ?\n", "there is no question"},
		{files{"jobs.md": jobsPage}, strings.Repeat("why ", 3000), "longer than 8 KiB"},
	} {
		j := newJob(t, c.inputs)
		_, err := collect(j.Root, j.template, c.question)
		wantError(t, err, c.want)
	}
}
