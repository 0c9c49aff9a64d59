package workspace

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestADamagedCacheIsRebuilt(t *testing.T) {
	for _, damage := range []string{
		"true", "for f in */package-*/a; do echo damaged >$f; done", "for f in */job-*/a; do echo damaged >$f; done",
		"for d in */package-* */job-*; do touch $d/more; done", "rm -r */package-*/d", "rm -r */spare-*", "rm -r */*", "rm -r *",
	} {
		r := newRig(t)
		spec := Spec{Template: r.pack("echo right >a; mkdir d; echo b >d/b")}
		use := func() (site string, inSite, inPackage map[string]string) {
			f := r.open(spec)
			dir, err := r.cache.Package(t.Context(), spec.Template)
			check(t, err)
			site, inSite, inPackage = f.Path(), onDisk(t, f.Path()), onDisk(t, dir)
			check(t, f.MkdirAll("runs/1"))
			check(t, f.Close())
			return site, inSite, inPackage
		}
		first, wantInSite, wantInPackage := use()
		shell(t, filepath.Dir(r.cache.dir.path), damage)
		r.cache.idle[0].idleSince = time.Time{}
		r.cache.packages[spec.Template].checked.Store(nil)

		second, inSite, inPackage := use()
		equal(t, inSite, wantInSite)
		equal(t, inPackage, wantInPackage)
		equal(t, second == first, damage == "true" || strings.Contains(damage, "package") && !strings.Contains(damage, "job"))
	}
}

func TestAJobIsNotUndoneFromADamagedPackage(t *testing.T) {
	r := newRig(t)
	spec := Spec{Template: r.pack("printf right >a")}
	f := r.open(spec)
	shell(t, f.Path(), "printf changed >a; for f in ../package-*/a; do printf damaged >$f; done") // of another size, as the clock may not have ticked
	check(t, f.Close())
	equal(t, onDisk(t, r.open(spec).Path()), map[string]string{"a": "-rw-r--r-- right"})
}
