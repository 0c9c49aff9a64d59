package console_test

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
	"github.com/kraal/kraal/sandbox"
)

var large = flag.String("large", "", "benchmark on this data `folder` of many jobs, which is changed")

// startLarge adds 2,000 skills to the large folder, or else to an empty one.
func startLarge(b *testing.B) *rig {
	data := cmp.Or(*large, b.TempDir())
	config := node.Config{Data: data, Settings: node.Settings{HTTP: "127.0.0.1:0", Limits: sandbox.Limits{Output: 200 << 20}}, Logger: slog.New(slog.DiscardHandler)}
	n := must(node.Start(b.Context(), config))
	b.Cleanup(func() { must(0, n.Close()) })
	r := &rig{b, &nodetest.Kraal{Client: must(orchestrator.Connect(orchestrator.Options{Data: data})), Node: n, Config: config}}
	b.Cleanup(r.Close)
	skills := map[string]string{}
	for i := range 2000 {
		name := fmt.Sprint("skill-", i)
		skills[name+"/SKILL.md"] = skill(name, strings.Repeat("Use it to convert, check and summarise documents of one kind. ", 4)+strconv.Itoa(i*7919))
	}
	r.install(skills)
	return r
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

const hundredMB = `yes 'a line of a long log, with <markup> & the like, which is some eighty bytes long' | head -c 100000000`

// BenchmarkPages times whole requests over loopback. Of a page that reads the log
// in the background, ns/op is one request, and result-ms is until it has its result.
func BenchmarkPages(b *testing.B) {
	r := startLarge(b)
	u := signIn(b, linkFor(r.Client))
	job := r.run(api.Request{Title: "A long log", Steps: commands(hundredMB, "seq 5000 > a.csv")})
	if job.Status != api.Succeeded {
		b.Fatal(job.Error)
	}
	at := "jobs/" + job.ID
	totals := call(r, api.ShowActivity, api.None{}).Totals
	for _, page := range [][2]string{
		{"jobs", "jobs"}, {"jobs failed", "jobs?status=failed"}, {"jobs of a rare agent", "jobs?agent=early"},
		{"jobs of a rare skill failed", "jobs?skill=stamp&status=failed"}, {"jobs matching nothing", "jobs?agent=steady&status=failed"},
		{"new job", "jobs/new"}, {"job with 100 MB", at}, {"output", at + "/output?step=1"}, {"timeline", at + "/timeline"},
		{"diff", fmt.Sprint(at, "/workspace?at=", job.Steps[1].Seq)}, {"approvals", "approvals"}, {"plugins", "library/plugins"},
		{"skills", "library/skills?agent=steady"}, {"skills search", "library/skills?q=summarise+791"}, {"skill", "library/skills/skill-1999"},
		{"events", "audit"}, {"events old", "audit?before=1000"}, {"events of the library", "audit?type=skill"}, {"workers", "workers"},
	} {
		b.Run(page[0], func(b *testing.B) {
			began := time.Now()
			u.get(ok, page[1])
			result := time.Since(began)
			var times []time.Duration
			spent := cpuTime()
			for b.Loop() {
				began = time.Now()
				response, err := u.client.Do(u.request(http.MethodGet, page[1], nil))
				if err != nil {
					b.Fatal(err)
				}
				must(io.Copy(io.Discard, response.Body))
				if times = append(times, time.Since(began)); response.Body.Close() != nil || response.StatusCode != ok {
					b.Fatal(response.Status)
				}
			}
			b.ReportMetric((cpuTime()-spent).Seconds()*1000/float64(b.N), "cpu-ms")
			b.ReportMetric(float64(totals[api.Succeeded]+totals[api.Failed]), "jobs")
			slices.Sort(times)
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
			b.ReportMetric(result.Seconds()*1000, "result-ms")
		})
	}
}

// BenchmarkLongLog has a browser watch a step write 100 MB, and then page through
// it. stall-ms is the longest that a page's main thread was held.
func BenchmarkLongLog(b *testing.B) {
	tab, r := launch(b), startLarge(b)
	tab.signIn(linkFor(r.Client))
	var stall, load float64
	watch := func() {
		tab.eval(`(window.stall = 0, window.ticked = performance.now(), setInterval(() => {
			window.stall = Math.max(stall, performance.now() - ticked);
			window.ticked = performance.now();
		}, 4))`)
	}
	number := func(script string) float64 { return must(strconv.ParseFloat(tab.eval(script), 64)) }
	for b.Loop() {
		steps := commands("for i in $(seq 10); do " + strings.TrimSuffix(hundredMB, "0") + "; sleep 0.5; done")
		at := "jobs/" + must(r.Submit(b.Context(), api.Request{Steps: steps})).ID
		tab.open(at)
		watch()
		tab.sees("#step-1.running .log", "long log")
		tab.sees("#status", "Succeeded")
		stall = max(stall, number("stall"))
		for _, from := range []string{"", "&from=0", "&from=50000000"} {
			tab.open(at + "/output?step=1" + from)
			tab.sees("#output", "95.4 MiB")
			load = max(load, number(`performance.getEntriesByType("navigation")[0].duration`))
		}
	}
	b.ReportMetric(stall, "stall-ms")
	b.ReportMetric(load, "load-ms")
}
