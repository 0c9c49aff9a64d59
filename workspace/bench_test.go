package workspace

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"testing"
)

func (r *rig) template(files, size int) Pack {
	b := NewBuilder()
	for i := range files {
		check(r, b.AddBytes(fmt.Sprintf("dir%d/file%d.md", i%(3+files/100), i), bytes.Repeat(fmt.Appendf(nil, "%08d", i), size/8)))
	}
	return r.upload(b)
}

// BenchmarkSmallJob is all that a one-step job asks of this package.
func BenchmarkSmallJob(b *testing.B) {
	for _, stored := range []bool{false, true} {
		b.Run(fmt.Sprint("checkpoint=", stored), func(b *testing.B) {
			r := newRig(b)
			spec := Spec{Template: r.template(20, 5000)}
			b.ReportAllocs()
			b.SetParallelism(8)
			b.ResetTimer()
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					f, err := r.cache.Open(b.Context(), spec)
					check(b, err)
					check(b, f.WriteFile("runs/1/out.txt", []byte("done")))
					changes, err := f.Scan()
					if check(b, err); stored {
						_, err = f.Checkpoint(b.Context(), changes)
						check(b, err)
					}
					check(b, f.Close())
				}
			})
		})
	}
}

func BenchmarkTemplateOf2000Files(b *testing.B) {
	r := newRig(b)
	template := r.template(2000, 5000)
	dir, err := r.cache.Package(b.Context(), template)
	check(b, err)
	b.Run("cp -a", func(b *testing.B) {
		to := b.TempDir()
		for i := 0; b.Loop(); i++ {
			shell(b, to, fmt.Sprint("cp -a ", dir, " ", i))
		}
	})
	b.Run("copied", func(b *testing.B) {
		for b.Loop() {
			r.open(Spec{Template: template})
		}
	})
	b.Run("reused", func(b *testing.B) {
		check(b, r.open(Spec{Template: template}).Close())
		for b.Loop() {
			check(b, r.open(Spec{Template: template}).Close())
		}
	})
}

func BenchmarkOneChangeAmong50000(b *testing.B) {
	r := newRig(b)
	f := r.open(Spec{Packs: []Pack{r.template(50_000, 64)}})
	for i := 0; b.Loop(); i++ {
		check(b, f.WriteFile("dir0/file0.md", fmt.Append(nil, i)))
		save(b, f)
	}
}

func BenchmarkCheckpointOf10000Files(b *testing.B) {
	r := newRig(b)
	for b.Loop() {
		b.StopTimer()
		f := r.open(Spec{})
		for i := range 10_000 {
			check(b, f.WriteFile(fmt.Sprint(i), []byte(strings.Repeat(fmt.Sprint(i), 100))))
		}
		b.StartTimer()
		save(b, f)
	}
}

// BenchmarkFileOf2GB saves and restores one file. The memory that it reports is
// all that the process, JetStream included, has taken from the system meanwhile.
func BenchmarkFileOf2GB(b *testing.B) {
	const size = 2 << 30
	r := newRig(b)
	f := r.open(Spec{})
	file, err := os.Create(f.Path() + "/big")
	check(b, err)
	_, err = io.CopyN(file, rand.NewChaCha8([32]byte{}), size)
	check(b, err)
	check(b, file.Close())
	changes, err := f.Scan()
	check(b, err)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	b.SetBytes(size)
	for b.Loop() {
		pack, err := putPack(b.Context(), r.store, changes, func(string) (io.ReadCloser, error) { return os.Open(file.Name()) })
		check(b, err)
		check(b, r.open(Spec{Packs: []Pack{pack}}).Close())
	}
	runtime.ReadMemStats(&after)
	b.ReportMetric(float64(after.Sys-before.Sys)/1e6, "extra-MB")
}

func BenchmarkLoadOf10000Files(b *testing.B) {
	r := newRig(b)
	pack := r.template(10_000, 64)
	b.ReportAllocs()
	for b.Loop() {
		r.load(pack)
	}
}
