package research

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestBrief(t *testing.T) {
	j := newJob(t, files{"docs/garden.md": gardenPage, "docs/jobs.md": jobsPage, "docs/map.png": "PNG"})
	want := `# How does a job survive a worker crash?

This brief is extractive: it quotes the sources, and no model wrote or judged any of it.
It ranks 3 passages from 2 sources by the words of the question.

## Evidence, best match first

### Jobs › Recovery

> ` + crashAnswer + `

— [2] 'docs/jobs.md'

## Sources quoted

- [2] 'docs/jobs.md', SHA-256 ` + digest([]byte(jobsPage))[:12] + `…

## Skipped

- 'docs/map.png': .png is not Markdown, text, HTML or PDF
`
	if got := j.research(crashQuestion); got != strings.ReplaceAll(want, "'", "`") {
		t.Errorf("got:\n%s", got)
	}
}

func TestAnswers(t *testing.T) {
	j := newJob(t, files{
		"jobs.md":   jobsPage,
		"garden.md": gardenPage + "\n## Tools\n\nRemove the rust from a spade with vinegar.\n\n## Paint\n\nThe color of the gate is green.",
		"zh.md":     "# 任务\n\n工作进程崩溃后，任务从最近的检查点恢复。\n\n# 温室\n\n温室每天清晨浇水。",
		"ja.md":     "# ジョブ\n\nワーカーが停止すると、ジョブは最後のチェックポイントから再開します。\n\n# 庭\n\n花には毎朝水をやります。",
	})
	for question, want := range map[string]string{
		"How can I get rid of, or erase, rust on spades?": "with vinegar",
		"What colour is the gate?":                        "is green",
		"WHEN IS THE GREENHOUSE WATERED":                  "at dawn",
		"进程崩溃了任务怎么恢复？":                                    "最近的检查点",
		"ワーカーが止まったらジョブはどうなりますか？":                          "最後のチェックポイント",
		"What is the refund policy?":                      "",
		"Can a job use Kubernetes?":                       "",
		"如何申请退款？":                                         "",
		"返金を申請するには？":                                      "",
		"How should I weigh evidence in the playbooks?":   "",
	} {
		report := j.research(question)
		read, err := parseReport([]byte(report))
		must(t, err)
		switch refused := strings.Contains(report, "## No answer found"); {
		case refused != (want == ""):
			t.Errorf("wrong about whether there is an answer:\n%s", report)
		case !refused:
			wantText(t, read.quotations[0].text, want)
		}
	}
	wantText(t, j.research("Can a job use Kubernetes?"), "No source mentions “kubernetes”.", "## Nearest passages")
}

func BenchmarkResearch(b *testing.B) {
	for _, n := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint(n), func(b *testing.B) {
			zipf := rand.NewZipf(rand.New(rand.NewPCG(1, 2)), 1.1, 1, 50_000)
			inputs := files{"docs/jobs.md": jobsPage}
			for i := range n {
				var page strings.Builder
				for word := range 800 {
					if word%100 == 0 {
						page.WriteString("\n\n## A job\n\n")
					}
					fmt.Fprintf(&page, "w%d ", zipf.Uint64())
				}
				inputs[fmt.Sprintf("docs/%d.md", i)] = page.String()
			}
			j := newJob(b, inputs)
			b.ReportAllocs()
			for b.Loop() {
				wantText(b, j.research(crashQuestion), crashAnswer)
			}
		})
	}
}
