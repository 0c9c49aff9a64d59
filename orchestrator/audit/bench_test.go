package audit_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/audit"
)

// The live heap, which includes the node's, should be the same at both sizes.
func BenchmarkVerify(b *testing.B) {
	for _, jobs := range []int{50_000, 250_000} {
		b.Run(fmt.Sprint(jobs, " jobs"), func(b *testing.B) {
			s := start(b)
			s.handle()
			for range jobs / 10_000 {
				s.fill(10_000)
			}
			var events uint64
			for b.Loop() {
				events += s.verify().Events
			}
			b.ReportMetric(float64(events)/b.Elapsed().Seconds(), "events/s")
			var memory runtime.MemStats
			s.verify(audit.WithProgress(func(_ string, done, total uint64) {
				if done == total {
					runtime.GC()
					runtime.ReadMemStats(&memory)
				}
			}))
			b.ReportMetric(float64(memory.HeapAlloc>>20), "MiB-at-end")
		})
	}
}

// Those that read a part of the log should take the same time at any size.
func BenchmarkQuestions(b *testing.B) {
	s := start(b)
	s.install("hello")
	s.handle()
	for range 10 {
		s.fill(10_000)
	}
	since := time.Now()
	s.fill(10)
	for name, ask := range map[string]func(){
		"since":        func() { s.events(audit.Filter{Since: since}) },
		"library type": func() { s.events(audit.Filter{Type: "package"}) },
		"job type":     func() { s.events(audit.Filter{Type: "job.failed"}) },
		"agent":        func() { s.events(audit.Filter{Agent: "scout"}) },
		"impact":       func() { must(audit.SkillImpact(b.Context(), s.Client, "greeter", "", nil)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				ask()
			}
		})
	}
}
