package script

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kraal/kraal/sandbox"
	"github.com/kraal/kraal/workspace"
)

// BenchmarkStep is a worker's share of a one-step job on a template of 20 files.
func BenchmarkStep(b *testing.B) {
	w := newWorker(b, sandbox.Namespace)
	template := files{}
	for i := range 20 {
		template[fmt.Sprintf("dir%d/%d.md", i%3, i)] = strings.Repeat("x", 5000)
	}
	spec := workspace.Spec{Template: w.pack(b, template)}
	root, err := w.cache.Package(b.Context(), w.pack(b, files{
		"write":   "#!/bin/sh\necho done >\"$SKILL_OUTPUT_DIR/out.txt\"",
		"nothing": "#!/bin/sh\n",
		"tool":    "#!/bin/sh\nexec mcporter list",
	}))
	check(b, err)

	for _, script := range []string{"write", "nothing", "tool"} {
		b.Run(script, func(b *testing.B) {
			b.ReportAllocs()
			b.SetParallelism(8)
			b.RunParallel(func(pb *testing.PB) {
				for pb.Next() {
					folder, err := w.cache.Open(b.Context(), spec)
					check(b, err)
					result, err := Run(b.Context(), w.box, Request{Folder: folder, Skills: []Skill{{Name: "s", Root: root, Dir: "."}}, Script: script})
					if check(b, err); result.Failure != nil {
						b.Error(result.Failure)
					}
					_, err = folder.Checkpoint(b.Context(), result.Changes)
					check(b, err)
					check(b, folder.Close())
				}
			})
		})
	}
}
