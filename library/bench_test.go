package library_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"

	"github.com/kraal/kraal/library"
)

const benchSkills = 2000

// crowded has 2,000 skills, and agents with ten overrides and a lesson each.
func crowded(b *testing.B, agents int) *lib {
	l, random := newLib(b), rand.New(rand.NewPCG(1, 2))
	words := rand.NewZipf(random, 1.1, 2, 5000)
	for i := range benchSkills {
		var description strings.Builder
		for range 40 {
			fmt.Fprintf(&description, "word%d ", words.Uint64())
		}
		l.install(lone(library.Skill{Name: fmt.Sprint("skill-", i), Description: description.String()}, "1"))
	}
	addAgents(l, agents)
	return l
}

func addAgents(l *lib, agents int) {
	for i := range agents {
		agent := fmt.Sprint("agent-", i)
		for j := range 10 {
			l.do(library.SwitchSkill{Agent: agent, Name: fmt.Sprint("skill-", (i+1+j*199)%benchSkills), To: library.Disable})
		}
		l.do(library.AddLesson{ID: agent, Agent: agent, Skill: "skill-7", Text: "Check the totals twice."})
	}
}

func BenchmarkQueries(b *testing.B) {
	l, viewer := crowded(b, 1000), library.Viewer{Agent: "agent-500", Surface: library.Main}
	for _, query := range []struct {
		name string
		ask  func() (any, error)
	}{
		{"catalog", func() (any, error) { return l.Catalog(viewer, 0) }},
		{"list", func() (any, error) { return l.Skills(library.ListSkills{Viewer: viewer, All: true}) }},
		{"view", func() (any, error) { return l.View(library.ViewSkill{Viewer: viewer, Name: "skill-7"}) }},
		{"search", func() (any, error) {
			return l.Search(library.SearchSkills{Viewer: viewer, Query: "word1 word20 word300"})
		}},
		{"admit", func() (any, error) { return l.Admit(viewer.Agent, "skill-7", "") }},
	} {
		b.Run(query.name, func(b *testing.B) {
			must(query.ask())(b)
			b.ReportAllocs()
			for b.Loop() {
				must(query.ask())(b)
			}
		})
	}
	b.Run("search-after-an-install", func(b *testing.B) {
		for i := 0; b.Loop(); i++ {
			l.install(lone(skill("changing"), fmt.Sprint(i%2)))
			must(l.Search(library.SearchSkills{Viewer: viewer, Query: "word1"}))(b)
		}
	})
}

func BenchmarkMemory(b *testing.B) {
	heap := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc) / 1e6
	}
	for _, agents := range []int{100, 1000, 10_000} {
		b.Run(fmt.Sprint("agents=", agents), func(b *testing.B) {
			for b.Loop() {
				empty := heap()
				l := crowded(b, 0)
				must(l.Search(library.SearchSkills{Query: "word1"}))(b)
				skills := heap()
				addAgents(l, agents)
				b.ReportMetric(skills-empty, "skills-MB")
				b.ReportMetric(heap()-skills, "agents-MB")
				runtime.KeepAlive(l)
			}
		})
	}
}
