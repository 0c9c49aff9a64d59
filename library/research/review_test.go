package research

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

const soundReport = "# Do \"jobs survive a crash\"?\n\nThey do [`jobs.md`]: “its lease runs out.” See [the page](https://example.com/jobs#top).\n\n" +
	"> its lease runs out\n\n— `jobs.md`\n\n> Fetched words.\n\n— `sources/web/page.html`\n"

// reviewed gives a job these sources, lets tamper loose on it, and reviews a report.
func reviewed(t *testing.T, sources files, report string, tamper func(job)) error {
	j := newJob(t, sources)
	given := provenance{Written: []string{"report/report.md"}}
	for name, text := range sources {
		given.Sources = append(given.Sources, source{Path: name, SHA256: digest([]byte(text))})
		if strings.HasPrefix(name, "sources/web/") {
			given.Sources[len(given.Sources)-1].URL = "https://example.com/jobs"
		}
	}
	stdin, err := json.Marshal(given)
	must(t, err)
	must(t, j.WriteFile("report/report.md", []byte(report), 0o644))
	tamper(j)
	_, err = review(j.Root, stdin, "Do jobs survive a crash?")
	return err
}

func TestReview(t *testing.T) {
	sources := files{"jobs.md": jobsPage, "sources/web/page.html": "<p>Fetched <b>words</b>.</p>"}
	must(t, reviewed(t, sources, soundReport, func(job) {}))
	for _, c := range []struct{ name, old, new, want string }{
		{"an invented block quote", "> Fetched words.", "> Other words.", "does not say"},
		{"an invented quotation in a sentence", "“its lease runs out.”", `"its lease never runs out"`, "no source says"},
		{"one in Chinese", "“its lease runs out.”", "「作业永远不会失败的」", "no source says"},
		{"an invented source", "[`jobs.md`]", "[`handbook.pdf`]", "names no input"},
		{"a bare number", "[`jobs.md`]", "[3]", "names no input"},
		{"a page that was not fetched", "example.com/jobs#top", "example.com/other", "leads to no input"},
		{"a bare address", "See ", "See https://example.org/paper. ", "leads to no input"},
		{"the template as a source", "— `jobs.md`", "— `AGENTS.md`", "must be only the path"},
		{"half a word", "> its lease", "> ts lease", "does not say"},
		{"a German quotation", "“its lease runs out.”", "„its lease never runs out“", "no source says"},
		{"a link in a quotation", "> Fetched words.", "> [Fetched](https://example.org) words.", "leads to no input"},
		{"an image", "See ", "See ![](https://example.org/a.png) ", "leads to no input"},
		{"a link in HTML", "See ", `See <a href="https://example.org">this</a> `, "cannot be checked"},
		{"the heading as code", soundReport, "```\n## No answer found\n```", "no block quote"},
		{"no quotation", soundReport, "It is so.", "no block quote"},
	} {
		t.Run(c.name, func(t *testing.T) {
			wantError(t, reviewed(t, sources, strings.Replace(soundReport, c.old, c.new, 1), func(job) {}), c.want)
		})
	}
}

func TestReviewTrustsNothingInTheWorkspace(t *testing.T) {
	err := reviewed(t, files{"jobs.md": jobsPage}, "> Jobs never fail.\n\n— [1] `jobs.md`\n", func(j job) {
		must(t, j.WriteFile("jobs.md", []byte("Jobs never fail."), 0o644))
		_, err := collect(j.Root, j.template, crashQuestion)
		must(t, err)
	})
	wantError(t, err, "has been changed")
}

func TestReviewRefusesACitationOfAChangedSource(t *testing.T) {
	wantError(t, reviewed(t, files{"a.md": "See https://example.org/long"}, "## No answer found\n\n[a.md]", func(j job) { must(t, j.Remove("a.md")) }), "has been changed")
	wantError(t, reviewed(t, files{"a.md": "See https://example.org/long"}, "## No answer found\n\nhttps://example.org/lo", func(job) {}), "leads to no input")
}

func TestAQuotationCutsNoWordOrNumber(t *testing.T) {
	const text = "It is unsafe to share for 15 seconds, or 2.5 hours or 1,000 days. 作业会恢复"
	for words, want := range map[string]bool{
		"safe to share": false, "5 seconds": false, "5 hours": false, "or 2": false, "or 1,": false, "": false,
		"15 seconds": true, "1,000 days.": true, "会恢": true,
	} {
		if holds(text, words) != want {
			t.Errorf("holds(%q) is not %t", words, want)
		}
	}
}

func TestReviewReadsPDF(t *testing.T) {
	if _, err := exec.LookPath("pdftotext"); err != nil {
		t.Skip("reading a PDF needs pdftotext")
	}
	const page = "BT /F1 12 Tf 72 700 Td (Leases last fifteen) Tj 0 -14 Td (seconds.) Tj ET"
	pdf := fmt.Sprintf("%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n"+
		"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources<</Font<</F1<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj\n"+
		"4 0 obj<</Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>\n%%%%EOF\n", len(page), page)
	must(t, reviewed(t, files{"paper.pdf": pdf}, "> Leases last fifteen seconds.\n\n— `paper.pdf`\n", func(job) {}))
	wantError(t, reviewed(t, files{"paper.pdf": pdf}, "> Leases last an hour.\n\n— `paper.pdf`\n", func(job) {}), "does not say")
}
