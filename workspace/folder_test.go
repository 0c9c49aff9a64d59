package workspace

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/kraal/kraal/internal/problem"
)

const sampleTemplate = `printf one >a; mkdir -p d/e empty; printf two >d/b; printf '#!/bin/sh' >run; chmod 755 run; ln -s d/b l`

// Each edit must be found, come back the same on another worker, and be gone for
// the agent's next job.
func TestEdits(t *testing.T) {
	r := newRig(t)
	template := r.pack(sampleTemplate)
	pristine := onDisk(t, r.dir(sampleTemplate))
	elsewhere := r.newCache(nil)

	for _, c := range []struct{ name, edit, want string }{
		{"nothing", `true`, ""},
		{"new file", `echo x >d/new`, "file d/new"},
		{"dot folder", `mkdir .out; echo x >.out/f`, "dir .out, file .out/f"},
		{"empty file and folder", `: >f; mkdir g`, "file f, dir g"},
		{"same bytes", `printf one >a`, ""},
		{"same size and mtime", `cp -p a keep; printf ONE >a; touch -r keep a; rm keep`, "file a"},
		{"times only", `touch -t 200001010000 a d`, ""},
		{"mode", `chmod 600 a; chmod 750 d`, "file a, dir d"},
		{"deletion", `rm -r a d`, "deleted a, deleted d, deleted d/b, deleted d/e"},
		{"rename", `mv d z`, "deleted d, deleted d/b, deleted d/e, dir z, file z/b, dir z/e"},
		{"file to folder", `rm a; mkdir a; echo x >a/f`, "dir a, file a/f"},
		{"folder to file", `rm -r d; echo x >d`, "file d, deleted d/b, deleted d/e"},
		{"folder to link", `rm -r d; ln -s empty d`, "link d, deleted d/b, deleted d/e"},
		{"link retargeted", `rm l; ln -s a l`, "link l"},
		{"link that leaves", `ln -s /absent/python out; ln -s ../.. up`, "link out, link up"},
		{"absolute link inside", `ln -s "$PWD/a" d/abs; ln -s "$PWD" top`, "link d/abs, link top"},
		{"chmod 000", `mkdir n; echo x >n/f; chmod 000 n/f n a d .`, "file a, dir d, dir n, file n/f"},
		{"read-only folder", `mkdir n; echo x >n/f; mkfifo n/p; chmod 555 n`, "dir n, file n/f"},
		{"pipe", `mkfifo p`, ""},
		{"file to pipe", `rm a; mkfifo a`, "deleted a"},
		{"hard link", `ln a h; ln a h2`, "file h, file h2"},
		{"write through a hard link", `ln a h; printf ONE >h`, "file a, file h"},
		{"setuid and sticky", `chmod 6755 run; chmod 1755 d`, ""},
		{"odd names", `echo x >'q"\ 报告'; echo x >"$(printf 'new\nline')"`, "file new\nline, file q\"\\ 报告"},
		{"not UTF-8", `echo x >"$(printf 'caf\351')"; ln -s "$(printf 'caf\351')" to`, "file caf\xe9, link to"},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.name == "not UTF-8" && runtime.GOOS == "darwin" {
				t.Skip("macOS allows no such name")
			}
			f := r.open(Spec{Template: template})
			equal(t, onDisk(t, f.Path()), pristine)
			shell(t, f.Path(), c.edit)
			changes, pack := save(t, f)
			equal(t, summary(changes), c.want)
			equal(t, pack == Pack{}, c.want == "")
			again, _ := save(t, f)
			equal(t, summary(again), "")

			moved, err := elsewhere.Open(t.Context(), Spec{Template: template, Packs: []Pack{pack}})
			check(t, err)
			equal(t, onDisk(t, moved.Path()), onDisk(t, f.Path()))
			again, _ = save(t, moved)
			equal(t, summary(again), "")
			check(t, errors.Join(moved.Close(), f.Close()))
			equal(t, onDisk(t, r.open(Spec{Template: template}).Path()), pristine)
		})
	}
}

func TestAbsoluteLinksIntoTheFolderBecomeRelative(t *testing.T) {
	f := newRig(t).open(Spec{})
	f.Alias("/workspace")
	shell(t, f.Path(), `mkdir d; ln -s /workspace/x/y d/in; ln -s /workspace top; ln -s /workspace2/x out`)
	save(t, f)
	equal(t, onDisk(t, f.Path()), map[string]string{"d": "drwxr-xr-x", "d/in": "-> ../x/y", "top": "-> .", "out": "-> /workspace2/x"})
}

func TestSocketIsNotKept(t *testing.T) {
	f := newRig(t).open(Spec{})
	t.Chdir(f.Path()) // a socket's path must be short
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_STREAM, 0)
	check(t, err)
	check(t, errors.Join(unix.Bind(fd, &unix.SockaddrUnix{Name: "s"}), unix.Close(fd)))
	changes, _ := save(t, f)
	equal(t, summary(changes), "")
	equal(t, onDisk(t, f.Path()), map[string]string{})
}

// A coarse clock gives a second write the stamp of the first. This kernel's may
// be fine, so the test records the stamp that a coarse one would have left.
func TestWriteWithinOneTick(t *testing.T) {
	r := newRig(t)
	f := r.open(Spec{Template: r.pack(`printf one >a`)})
	name := filepath.Join(f.Path(), "a")
	check(t, os.WriteFile(name, []byte("two"), 0o644))
	var st unix.Stat_t
	check(t, unix.Stat(name, &st))
	seen := f.seen["a"]
	seen.stamp = stampOf(&st)
	f.seen["a"], f.site.stamps["a"] = seen, seen.stamp

	f.looked = seen.stamp.ctime + 1
	changes, err := f.Scan()
	check(t, err)
	equal(t, summary(changes), "") // a stamp from an earlier tick is trusted unread

	f.looked, f.opened = seen.stamp.ctime, seen.stamp.ctime
	changes, _ = save(t, f)
	equal(t, summary(changes), "file a")
	check(t, f.Close())
	equal(t, onDisk(t, filepath.Dir(name)), map[string]string{"a": "-rw-r--r-- one"})
}

func TestCheckpointCostsWhatChanged(t *testing.T) {
	r := newRig(t)
	f := r.open(Spec{Packs: []Pack{r.pack(`head -c 2000000 /dev/urandom >big`)}})
	shell(t, f.Path(), `echo x >small; touch big`)
	_, pack := save(t, f)
	equal(t, pack.Size-pack.Manifest, 2)
	equal(t, summary(f.Rewritten()), "file big")

	shell(t, f.Path(), `head -c 600000 /dev/urandom >one; ln one two; cp one three`)
	_, pack = save(t, f)
	equal(t, pack.Size-pack.Manifest, 600000)
	copied := r.open(Spec{Packs: []Pack{pack}})
	shell(t, f.Path(), `for n in one two three; do cmp one `+copied.Path()+`/$n; done`)
}

func TestSparseFileStaysSparse(t *testing.T) {
	r := newRig(t)
	f := r.open(Spec{})
	file, err := f.Root().Create("disk")
	check(t, err)
	_, err = file.WriteAt([]byte("middle"), 10<<20+5)
	check(t, errors.Join(err, file.Truncate(32<<20)))
	_, pack := save(t, f)
	equal(t, pack.Size-pack.Manifest, blockSize)

	restored := filepath.Join(r.open(Spec{Packs: []Pack{pack}}).Path(), "disk")
	var st unix.Stat_t
	check(t, unix.Stat(restored, &st))
	if st.Blocks*512 > 1<<20 {
		t.Errorf("the restored file takes %d bytes", st.Blocks*512)
	}
	shell(t, f.Path(), "cmp disk "+restored)

	check(t, errors.Join(file.Truncate(maxBytes+1), file.Close()))
	_, err = f.Scan()
	wantProblem(t, err, problem.TooLarge, `"disk"`)
}

func TestTooDeepIsRefusedAndStillDeleted(t *testing.T) {
	f := newRig(t).open(Spec{})
	dir := f.Path()
	shell(t, dir, `p=d; for i in 1 2 3 4 5 6 7 8 9; do p=$p/$p; done; mkdir -p $p`)
	_, err := f.Scan()
	wantProblem(t, err, problem.TooLarge, "folders deep")
	check(t, f.Close())
	equal(t, onDisk(t, dir), map[string]string{})
}

func TestCheckpointTakesOnlyWhatWasScanned(t *testing.T) {
	r := newRig(t)
	f := r.open(Spec{})
	shell(t, f.Path(), `mkdir d; echo 1 >d/a; echo 2 >b`)
	changes, err := f.Scan()
	check(t, err)
	if _, err := f.Checkpoint(t.Context(), []Entry{{Path: "other", Kind: File}}); err == nil {
		t.Error("a path that the scan did not report was accepted")
	}
	pack, err := f.Checkpoint(t.Context(), []Entry{{Path: "d/a", Artifact: true}})
	check(t, err)
	equal(t, summary(r.load(pack).Entries()), "dir d, file d/a")
	equal(t, r.load(pack).Artifacts()[0].SHA256, changes[2].SHA256)

	changes, err = f.Scan()
	check(t, err)
	equal(t, summary(changes), "file b")
	shell(t, f.Path(), `echo 3 >b`)
	_, err = f.Checkpoint(t.Context(), changes)
	wantProblem(t, err, problem.Conflict, `"b" changed`)
}

func TestWritesDoNotFollowLinks(t *testing.T) {
	r := newRig(t)
	outside := r.dir(`printf mine >f; mkdir empty`)
	f := r.open(Spec{})
	shell(t, f.Path(), "ln -s "+outside+" runs; ln -s "+outside+"/f f")
	wantProblem(t, f.MkdirAll("runs/1"), problem.Conflict, `"runs"`)
	equal(t, f.RemoveEmpty("runs/empty"), false)
	check(t, f.WriteFile("f", []byte("new")))
	check(t, f.Close())
	equal(t, onDisk(t, outside), map[string]string{"f": "-rw-r--r-- mine", "empty": "drwxr-xr-x"})
}

func TestOwnerGetsEverything(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give files away")
	}
	r := newRig(t)
	r.cache = r.newCache(&Owner{UID: 61234, GID: 61235})
	spec := Spec{Template: r.pack(sampleTemplate), Packs: []Pack{r.pack(`mkdir in; echo x >in/f; ln -s f in/l`)}}
	for range 2 {
		f := r.open(spec)
		check(t, errors.Join(f.MkdirAll("runs/1"), f.WriteFile("x/y", nil)))
		check(t, filepath.Walk(f.Path(), func(name string, info fs.FileInfo, err error) error {
			if st, _ := info.Sys().(*syscall.Stat_t); st.Uid != 61234 || st.Gid != 61235 {
				t.Errorf("%s belongs to %d:%d", name, st.Uid, st.Gid)
			}
			return err
		}))
		shell(t, f.Path(), `rm -r a d`)
		check(t, f.Close())
	}
}

func TestWeightIsAsOfTheLastLook(t *testing.T) {
	const block = 4 << 10
	r := newRig(t)
	spec := Spec{Template: r.pack(`: >empty; truncate -s 1M sparse`)}
	for range 2 { // in a new folder, and in a reused one
		f := r.open(spec)
		equal(t, f.Weight(), block+1<<20)
		shell(t, f.Path(), `rm sparse; ln -s empty link; truncate -s 2M larger`)
		save(t, f)
		equal(t, f.Weight(), 2*block+2<<20)
		check(t, f.Close())
	}
	spec.Packs = []Pack{r.pack(`: >input`)}
	equal(t, r.open(spec).Weight(), 2*block+1<<20)
}
