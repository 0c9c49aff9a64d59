package sandbox

import (
	"net"
	"os/exec"
	"strings"
	"testing"
)

// BenchmarkStart runs a shell that does nothing, with a workspace, a skill and
// a proxy. Bubblewrap, where installed, does the same for comparison.
func BenchmarkStart(b *testing.B) {
	for _, tier := range []Tier{Namespace, Landlock, None} {
		b.Run(string(tier), func(b *testing.B) {
			s := newBench(b, Config{Mode: string(tier), Limits: Limits{Time: small.Time}})
			c := s.shell(b, "")
			c.Args[0], c.Layout, c.Proxy = "/bin/sh", Layout{}, func(net.Conn) {}
			measure(b, func() error {
				_, err := s.Run(b.Context(), c)
				return err
			})
		})
	}
	b.Run("bubblewrap", func(b *testing.B) {
		bwrap, err := exec.LookPath("bwrap")
		if err != nil {
			b.Skip(err)
		}
		args := strings.Fields(`--unshare-all --die-with-parent --ro-bind /usr /usr
			--symlink usr/bin /bin --symlink usr/lib /lib --symlink usr/lib64 /lib64 --proc /proc --dev /dev --tmpfs /tmp`)
		args = append(args, "--bind", b.TempDir(), "/workspace", "--ro-bind", b.TempDir(), "/skill", "/bin/sh", "-ec", "")
		measure(b, func() error { return exec.Command(bwrap, args...).Run() })
	})
}

func measure(b *testing.B, start func() error) {
	b.Helper()
	b.Run("alone", func(b *testing.B) {
		for b.Loop() {
			must(b, start())
		}
	})
	b.Run("crowd", func(b *testing.B) {
		b.SetParallelism(8)
		b.RunParallel(func(pb *testing.PB) {
			for pb.Next() {
				if err := start(); err != nil {
					b.Error(err)
				}
			}
		})
	})
}
