package workspace

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"
)

func TestFolderIsReusedOnlyByItsAgentOnItsTemplate(t *testing.T) {
	r := newRig(t)
	spec := Spec{Agent: "a", Template: r.pack(sampleTemplate)}
	f := r.open(spec)
	first := f.Path()
	shell(t, first, `echo x >out; echo y >a`)
	check(t, f.Close())

	equal(t, r.open(Spec{Agent: "b", Template: spec.Template}).Path() == first, false)
	equal(t, r.open(Spec{Agent: "a"}).Path() == first, false)
	equal(t, r.open(spec).Path(), first)
	equal(t, r.open(spec).Path() == first, false) // it is in use
}

func TestNoAttributeOutlivesAJob(t *testing.T) {
	r := newRig(t)
	spec := Spec{Template: r.pack(sampleTemplate)}
	for _, name := range []string{".", "a", "d", "d/b", "empty"} {
		f := r.open(spec)
		full := filepath.Join(f.Path(), name)
		check(t, os.Chtimes(full, time.Unix(1234, 0), time.Unix(1234, 0)))
		check(t, f.Close())

		f = r.open(spec)
		full = filepath.Join(f.Path(), name)
		info, err := os.Stat(full)
		check(t, err)
		equal(t, info.ModTime().Unix() == 1234, false)
		if err := unix.Setxattr(full, "user.note", []byte("left"), 0); err != nil {
			t.Skipf("this file system has no extended attributes: %v", err)
		}
		check(t, f.Close())

		f = r.open(spec)
		if _, err := unix.Getxattr(filepath.Join(f.Path(), name), "user.note", nil); err == nil {
			t.Errorf("the next job finds an attribute on %q", name)
		}
		check(t, f.Close())
	}
}

func TestSpareFoldersAreAsNew(t *testing.T) {
	r := newRig(t)
	for _, edit := range []func(dir string) error{
		func(dir string) error { return os.WriteFile(dir+"/left", nil, 0o644) },
		func(dir string) error { return os.Chmod(dir, 0o777) },
		func(dir string) error { return os.Chtimes(dir, time.Unix(1234, 0), time.Unix(1234, 0)) },
		func(dir string) error { _ = unix.Setxattr(dir, "user.note", []byte("left"), 0); return nil },
		func(string) error { return nil },
	} {
		f := r.open(Spec{})
		check(t, f.MkdirAll("runs/1"))
		equal(t, onDisk(t, f.Path()), map[string]string{"runs": "drwxr-xr-x", "runs/1": "drwxr-xr-x"})
		dir := filepath.Join(f.Path(), "runs/1")
		info, err := os.Stat(dir)
		check(t, err)
		_, noAttribute := unix.Getxattr(dir, "user.note", nil)
		equal(t, info.ModTime().Unix() == 1234 || noAttribute == nil, false)
		equal(t, f.RemoveEmpty("runs"), false)
		check(t, errors.Join(edit(dir), f.Close()))
	}
}

func TestIdleFoldersAreBounded(t *testing.T) {
	r := newRig(t)
	for i := range maxIdleFolders + 5 {
		check(t, r.open(Spec{Agent: fmt.Sprint(i)}).Close())
	}
	left, err := filepath.Glob(filepath.Join(r.cache.dir.path, "job-*"))
	check(t, err)
	equal(t, len(left), maxIdleFolders)
}

func TestPackageIsUnpackedOnceAndReadableByAll(t *testing.T) {
	r := newRig(t)
	const private = `mkdir d; printf 1 >d/f; printf 2 >run; chmod 700 d run; chmod 600 d/f`
	pack := r.pack(private)

	stopped, stop := context.WithCancel(t.Context())
	stop()
	if _, err := r.cache.Package(stopped, pack); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v for a stopped job", err)
	}
	r.store.opens.Store(0)

	var group sync.WaitGroup
	dirs, errs := make([]string, 8), make([]error, 8)
	for i := range dirs {
		group.Go(func() { dirs[i], errs[i] = r.cache.Package(t.Context(), pack) })
	}
	group.Wait()
	check(t, errors.Join(errs...))
	equal(t, r.store.opens.Load(), 2) // the manifest, and the contents
	for _, dir := range dirs {
		equal(t, onDisk(t, dir), map[string]string{"d": "drwxr-xr-x", "d/f": "-rw-r--r-- 1", "run": "-rwxr-xr-x 2"})
	}
	// As a template, it has its own modes again.
	equal(t, onDisk(t, r.open(Spec{Template: pack}).Path()), onDisk(t, r.dir(private)))
}

func TestOnlyUnusedPackagesAreEvicted(t *testing.T) {
	r := newRig(t)
	pack := func(n int) Pack {
		b := NewBuilder()
		check(t, b.AddBytes("d/f", fmt.Append(nil, n)))
		p, err := b.Upload(t.Context(), r.store)
		check(t, err)
		return p
	}
	// use returns the folder of a package that a job, now ended, has used.
	use := func(p Pack, with func(dir string)) string {
		u, err := r.cache.unpacked(t.Context(), p)
		check(t, err)
		defer r.cache.release(u)
		with(u.dir)
		return u.dir
	}
	exists := func(dir string) bool { _, err := os.Stat(dir); return err == nil }

	running, err := r.cache.Package(t.Context(), pack(-1))
	check(t, err)
	job := r.open(Spec{Template: pack(-2)})
	var scratch *Folder
	copied := use(pack(-3), func(dir string) {
		scratch, err = job.Scratch(t.Context(), filepath.Join(dir, "d"))
		check(t, err)
	})
	oldest, nothing := pack(-4), func(string) {}
	first, second := use(oldest, nothing), use(pack(-5), nothing)
	for n := range maxUnusedPackages {
		use(pack(n), nothing)
	}
	equal(t, []bool{exists(running), exists(job.site.template.dir), exists(copied), exists(first), exists(second)},
		[]bool{true, true, true, false, true})
	equal(t, onDisk(t, use(oldest, nothing))["d/f"], "-rw-r--r-- -4")
	check(t, scratch.Close())
}

func TestPackageIsReleasedWhenItsJobEnds(t *testing.T) {
	r := newRig(t)
	pack := r.pack(`printf x >f`)
	_, err := r.cache.unpacked(t.Context(), pack) // so that the bubble needs no store
	check(t, err)
	synctest.Test(t, func(t *testing.T) {
		_, err := r.cache.Package(t.Context(), pack)
		check(t, err)
		equal(t, r.cache.packages[pack].users, 2)
	})
	equal(t, r.cache.packages[pack].users, 1)
}

func TestOnlyDeadCachesAreSwept(t *testing.T) {
	r := newRig(t)
	live := r.open(Spec{Template: r.pack(`printf x >f`)})
	shared := filepath.Dir(r.cache.dir.path)
	shell(t, shared, `mkdir -p cache-1/job-1/locked notes; : >cache-1/job-1/locked/f; chmod 000 cache-1/job-1/locked`)

	next, err := NewCache(shared, r.store, nil)
	check(t, err)
	check(t, next.Close())
	left, err := filepath.Glob(filepath.Join(shared, "*"))
	check(t, err)
	equal(t, left, []string{r.cache.dir.path, filepath.Join(shared, "notes")})
	equal(t, onDisk(t, live.Path()), map[string]string{"f": "-rw-r--r-- x"})
}

func TestManyFilesAreWrittenInParts(t *testing.T) {
	r := newRig(t)
	dir := r.dir(fmt.Sprintf(`mkdir a b b/empty; ln -s ../a/1 b/link; cd a
		for i in $(seq %d); do echo $i >$i; echo same >../b/$i; done; chmod 500 .`, leastPart+1))
	b := NewBuilder()
	check(t, b.AddPath(dir, "."))
	spec, want := Spec{Template: r.upload(b)}, onDisk(t, dir)
	f := r.open(spec)
	equal(t, onDisk(t, f.Path()), want)
	first := f.Path()
	shell(t, first, `chmod 700 a; rm -r a b`)
	check(t, f.Close())
	equal(t, r.open(spec).Path(), first)
	equal(t, onDisk(t, first), want)
}
