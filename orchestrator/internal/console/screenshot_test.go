package console_test

import (
	"bytes"
	"flag"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

var (
	screenshots = flag.String("screenshots", "", "save pictures of every page in this `folder`")
	pictured    = flag.String("pictured", "", "only of those whose file names match this `pattern`")
)

const report = `# Sales in the third quarter

Revenue grew **12%**, led by the west. The figures are in [sorted.csv](sorted.csv).

| Region | Orders | Revenue |
|---|--:|--:|
| West | 1,204 | 88,310 |
| East | 967 | 61,022 |

![Revenue by month](chart.png)
`

const onePage = `%PDF-1.4
1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj
2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj
3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 300 120]/Contents 4 0 R/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>>endobj
4 0 obj<</Length 42>>stream
BT /F 20 Tf 40 55 Td (Third quarter) Tj ET
endstream endobj
trailer<</Root 1 0 R>>
`

func barChart() string {
	picture, file := image.NewRGBA(image.Rect(0, 0, 360, 120)), new(bytes.Buffer)
	for x := range 360 {
		for y := 100 - x/30*8; y < 120 && x%30 > 6; y++ {
			picture.Set(x, y, color.RGBA{15, 118, 110, 255})
		}
	}
	must(0, png.Encode(file, picture))
	return file.String()
}

// furnish gives every page something to show, and returns their paths by name,
// each with a text that it must have.
func (r *rig) furnish() map[string][2]string {
	r.install(bank)
	r.install(map[string]string{
		"csv-tools/SKILL.md":           skill("csv-tools", "Profile, clean and sort CSV files. Use when a table needs a first look.\ntags: [data, csv]"),
		"csv-tools/scripts/run.sh":     `echo "3 columns, $(wc -l < "$1") rows"; echo "column region: 2 blanks" >&2; sort "$1" > sorted.csv`,
		"csv-tools/skill.runtime.json": `{"network": ["api.example.com"], "secrets": ["API_TOKEN"]}`,
		"slides/SKILL.md":              skill("slides", "Turn an outline into a deck in the house style, with speaker notes.\ndefault_enabled: false"),
	})
	call(r, api.SwitchSkill, library.SwitchSkill{Agent: "analyst", Name: "slides", To: library.Enable})
	call(r, api.GrantSkill, library.Grant{Name: "csv-tools", Access: library.Access{Hosts: []string{"api.example.com"}}})
	for _, text := range []string{"Exports use tabs.", "The finance export has two header rows; skip the second."} {
		if lesson := call(r, api.AddLesson, library.AddLesson{ID: api.NewID(), Agent: "analyst", Skill: "csv-tools", Text: text}); len(text) < 20 {
			call(r, api.RetireLesson, library.RetireLesson{ID: lesson.ID, As: library.Obsolete})
		}
	}
	call(r, api.SetSchedule, api.ScheduleRequest{Name: "nightly", Cron: "30 2 1 1 *", Zone: "Europe/Paris", Job: api.Request{Steps: commands("true")}})
	failed := r.run(api.Request{Agent: "ops", Title: "Rotate the access logs", Steps: commands("ls /var/log/proxy")})
	paid := r.refund()
	call(r, api.ReviewJob, api.Review{ID: paid.ID, Approve: true})
	must(r.Wait(r.Context(), paid.ID))
	r.run(api.Request{Agent: "editor", Title: "Publish the release notes", Steps: []api.Step{{Ask: "The notes for **2.4** are ready. Publish them?"}}})
	waiting := r.refund()
	must(r.Submit(r.Context(), api.Request{Agent: "ops", Title: "Resize product photos", Kind: "resize"}))
	job := r.run(api.Request{
		Agent: "analyst", Title: "Quarterly sales report",
		Files: map[string]string{"sales.csv": "Region,Month,Revenue\nWest,July,27100\nEast,July,19850\nWest,August,29470\n", "in/report.md": report, "in/chart.png": barChart(), "in/summary.pdf": onePage},
		Steps: append([]api.Step{{Skill: "csv-tools", Script: "scripts/run.sh", Args: []string{"sales.csv"}}}, commands("cp in/* . && sed -i s/19850/19900/ sorted.csv && echo wrote 3 files")...),
	})
	at := "jobs/" + job.ID
	return map[string][2]string{
		"jobs": {"jobs", "Resize product photos"}, "new-job": {"jobs/new", "deep-research"}, "job": {at, "3 columns, 4 rows"},
		"job-failed": {"jobs/" + failed.ID, "No such file"}, "job-waiting": {"jobs/" + waiting.ID, "Ada Works Ltd"},
		"job-model": {"jobs/" + paid.ID, "<strong>done</strong>"}, "trajectory": {"jobs/" + paid.ID + "/trajectory", "bank_pay"},
		"timeline": {at + "/timeline", "job.step_finished"}, "output": {at + "/output?step=1&stream=stderr", "2 blanks"},
		"workspace": {at + "/workspace", "in/report.md"}, "diff": {fmt.Sprint(at, "/workspace?at=", job.Steps[1].Seq), "-East,July,19850"},
		"markdown": {at + "/file?path=report.md", "raw?at=0&amp;path=chart.png"}, "csv": {at + "/file?path=sales.csv", "<td>August</td>"},
		"pdf": {at + "/file?path=summary.pdf", "<iframe"}, "approvals": {"approvals", "Publish them?"},
		"plugins": {"library/plugins", "Reconciles accounts"}, "skills": {"library/skills?agent=analyst", "Enabled by an override for agent analyst"},
		"skill": {"library/skills/csv-tools?agent=analyst", "API_TOKEN"}, "skill-off": {"library/skills/slides", "How to use it"},
		"extensions": {"library/extensions", "At next start"}, "events": {"audit", "lesson.retired"},
		"state": {fmt.Sprint("audit/state?at=", job.Seq), "api.example.com"}, "impact": {"audit/impact?skill=csv-tools", "sorted.csv"},
		"verify": {"audit/verify?check=content", "The record is sound"}, "workers": {"workers", "node-"}, "schedules": {"schedules", "Europe/Paris"},
	}
}

// TestScreenshots is for whoever changes how the console looks.
func TestScreenshots(t *testing.T) {
	if *screenshots == "" {
		t.Skip("-screenshots names no folder")
	}
	b, r, wanted := launch(t), start(t), regexp.MustCompile(*pictured)
	shoot := func(name, path string) {
		for screen, size := range map[string][2]int64{"wide": {1280, 760}, "phone": {390, 760}} {
			for _, scheme := range []string{"light", "dark"} {
				file := fmt.Sprintf("%s-%s-%s.png", name, screen, scheme)
				if !wanted.MatchString(file) {
					continue
				}
				if path != "" {
					if b.open(path); name == "pdf" {
						b.do(chromedp.Sleep(5 * time.Second)) // the viewer is in a frame that cannot be asked
					}
					path = ""
				}
				b.do(chromedp.EmulateViewport(size[0], size[1]))
				must(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}}))
				if b.until(`!document.getElementById("pending")`); b.eval("document.documentElement.scrollWidth > innerWidth") == "true" {
					t.Errorf("%s is wider than its screen", file)
				}
				must(0, os.WriteFile(filepath.Join(*screenshots, file), must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100))), 0o644))
			}
		}
	}
	b.base = r.Node.HTTP() + "/console/"
	shoot("signed-out", "jobs")
	b.signIn(linkFor(r.Client))
	for name, path := range map[string]string{
		"jobs": "jobs", "approvals": "approvals", "skills": "library/skills?q=none", "schedules": "schedules", "events": "audit?type=job",
		"state": "audit/state", "impact": "audit/impact", "verify": "audit/verify", "job": "jobs/0000",
	} {
		shoot("empty-"+name, path)
	}
	for name, page := range r.furnish() {
		shoot(name, page[0])
	}
	archive := filepath.Join(t.TempDir(), "skills.zip")
	must(0, os.WriteFile(archive, zipped(map[string]string{"rates/SKILL.md": skill("Rates", "Use when: a rate is needed."), "bad/SKILL.md": "No frontmatter"}), 0o600))
	b.open("library/skills?agent=analyst")
	b.click("[popovertarget=upload]")
	shoot("upload", "")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("[name=package]"), []string{archive}))
	b.click("#upload .primary")
	b.sees("#uploaded", "Diagnostics")
	shoot("uploaded", "")
}
