package load_test

import (
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
)

// collection writes 2,000 skills, alone or in one plugin. Each has a body of
// about 4 KB, and one in four has a script and a reference as well.
func collection(b *testing.B, plugin bool) string {
	random := rand.New(rand.NewPCG(1, 2))
	words := func(count int) string {
		var text strings.Builder
		for range count {
			fmt.Fprintf(&text, "word%d ", random.IntN(5000))
		}
		return text.String()
	}
	all := files{}
	if plugin {
		all["plugin.json"] = `{"name": "big"}`
	}
	for i := range 2000 {
		dir := fmt.Sprint("skills/skill-", i)
		all[dir+"/SKILL.md"] = fmt.Sprintf("---\nname: skill-%d\ndescription: %s\ntags: [a, b]\n---\n%s", i, words(35), words(450))
		if i%4 == 0 {
			all[dir+"/scripts/run.py"], all[dir+"/references/more.md"] = words(500), words(1200)
		}
	}
	return all.at(b, ".")
}

func eachLayout(b *testing.B, run func(b *testing.B, dir string)) {
	b.Run("skills", func(b *testing.B) { run(b, collection(b, false)) })
	b.Run("plugin", func(b *testing.B) { run(b, collection(b, true)) })
}

// BenchmarkAdd reports its time as a multiple of cp -a plus sha256sum. Blobs go
// to JetStream; the events are applied but not logged.
func BenchmarkAdd(b *testing.B) {
	if _, err := exec.LookPath("sha256sum"); err != nil {
		b.Skip("the baseline needs sha256sum")
	}
	eachLayout(b, func(b *testing.B, dir string) {
		var baseline time.Duration
		for b.Loop() {
			b.StopTimer()
			s, copied, start := newServer(b), b.TempDir(), time.Now()
			const script = `cp -a "$1" "$2/copy" && find "$1" -type f -exec sha256sum {} + >/dev/null`
			check(b, exec.CommandContext(b.Context(), "sh", "-c", script, "sh", dir, copied).Run())
			baseline += time.Since(start)
			b.StartTimer()
			equal(b, "added", len(s.add(dir, load.Options{}).Added), 2000)
		}
		b.ReportMetric(float64(b.Elapsed())/float64(baseline), "x-baseline")
	})
}

// BenchmarkView reads a different skill each time, from JetStream.
func BenchmarkView(b *testing.B) {
	eachLayout(b, func(b *testing.B, dir string) {
		s := newServer(b)
		s.add(dir, load.Options{})
		for i := range 1000 {
			s.do(library.SwitchSkill{Agent: fmt.Sprint("agent-", i), Name: fmt.Sprint("skill-", i), To: library.Disable})
		}
		for i := 0; b.Loop(); i++ {
			s.view(fmt.Sprint("skill-", i*37%2000), "")
		}
	})
}
