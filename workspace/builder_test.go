package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/kraal/kraal/internal/problem"
)

func TestInputs(t *testing.T) {
	r := newRig(t)
	dir := r.dir(`
		mkdir -p docs/sub docs/empty; printf a >docs/.hidden; chmod 600 docs/.hidden
		ln -s ../.hidden docs/sub/near; ln -s "$PWD/docs/.hidden" docs/sub/absolute; ln -s absent docs/broken
		ln -s docs folder; printf b >real; ln -s real file`)
	b := NewBuilder()
	check(t, b.AddPath(filepath.Join(dir, "folder"), "folder"))
	check(t, b.AddPath(filepath.Join(dir, "file"), "file"))
	check(t, b.AddBytes("./src/main.py", []byte("c")))
	equal(t, onDisk(t, r.open(Spec{Packs: []Pack{r.upload(b)}}).Path()), map[string]string{
		"folder": "drwxr-xr-x", "folder/empty": "drwxr-xr-x", "folder/.hidden": "-rw------- a", "folder/broken": "-> absent",
		"folder/sub": "drwxr-xr-x", "folder/sub/near": "-> ../.hidden", "folder/sub/absolute": "-> ../.hidden",
		"file": "-rw-r--r-- b", "src": "drwxr-xr-x", "src/main.py": "-rw-r--r-- c",
	})
	equal(t, r.upload(NewBuilder()), Pack{})
}

func TestInputBehindALinkAndDotDot(t *testing.T) {
	r := newRig(t)
	dir := r.dir(`mkdir -p far/sub far/docs docs; printf far >far/docs/f; printf abc >docs/f; ln -s far/sub l`)
	b := NewBuilder()
	check(t, b.AddPath(dir+"/l/../docs", "."))
	equal(t, onDisk(t, r.open(Spec{Template: r.upload(b)}).Path()), map[string]string{"f": "-rw-r--r-- far"})
}

func TestBadInputsAreNamed(t *testing.T) {
	r := newRig(t)
	dir := r.dir(`mkdir out pipes ok; echo x >private; ln -s ../private out/l; mkfifo pipes/p; ln -s absent broken; chmod 000 private`)
	add := func(name string) error { return NewBuilder().AddPath(filepath.Join(dir, name), name) }
	wantProblem(t, add("absent"), problem.NotFound, "absent")
	wantProblem(t, add("broken"), problem.NotFound, "broken link")
	wantProblem(t, add("out"), problem.Invalid, "leads out")
	wantProblem(t, add("pipes"), problem.Invalid, "pipes/p")
	wantProblem(t, add("pipes/p"), problem.Invalid, "pipe")
	if os.Geteuid() != 0 {
		wantProblem(t, add("private"), problem.Invalid, "permission denied")
	}

	b := NewBuilder()
	check(t, b.AddPath(filepath.Join(dir, "ok"), "ok"))
	check(t, b.AddBytes("ok/f", nil))
	wantProblem(t, b.AddPath(filepath.Join(dir, "ok"), "ok"), problem.Invalid, `both be "ok"`)
	wantProblem(t, b.AddBytes("ok/f", nil), problem.Invalid, `both be "ok/f"`)
	wantProblem(t, b.AddBytes("ok/f/g", nil), problem.Invalid, `both be "ok/f"`)
	for _, name := range []string{"", ".", "../x", "/x", "a\x00b"} {
		wantProblem(t, b.AddBytes(name, nil), problem.Invalid, "not a path inside")
	}
	escaping := fstest.MapFS{"d/l": {Mode: fs.ModeSymlink, Data: []byte("../../x")}}
	wantProblem(t, b.AddFS(escaping, "deep/down", nil), problem.Invalid, "leads out")
}

func TestInputThatChangesIsRefused(t *testing.T) {
	r := newRig(t)
	for _, edit := range []string{`printf longer >f`, `printf s >f`, `printf ABC >f`} {
		dir := r.dir(`printf abc >f; head -c 600000 /dev/zero >big`)
		b := NewBuilder()
		check(t, b.AddPath(dir, "."))
		_, err := b.Digest(".")
		check(t, err)
		shell(t, dir, edit)
		_, err = b.Upload(t.Context(), r.store)
		wantProblem(t, err, problem.Conflict, `"f" changed`)
	}
}

func TestDigest(t *testing.T) {
	digest := func(fsys fstest.MapFS, as string) string {
		b := NewBuilder()
		check(t, b.AddFS(fsys, as, func(_ string, d fs.DirEntry) bool { return d.Name() == ".git" }))
		if as != "." {
			check(t, b.AddBytes(as+"2/beside", nil))
		}
		sum, err := b.Digest(as)
		check(t, err)
		return sum
	}
	x := []byte("x")
	base := digest(fstest.MapFS{"a": {Data: x, Mode: 0o644}}, ".")
	equal(t, digest(fstest.MapFS{"a": {Data: x, Mode: 0o400, ModTime: time.Now()}, ".git/HEAD": {}}, "skills/s"), base)

	distinct := map[string]bool{base: true}
	for _, other := range []fstest.MapFS{
		{"b": {Data: x}}, {"a": {Data: []byte("y")}}, {"a": {Data: x, Mode: 0o755}},
		{"a": {Data: x, Mode: fs.ModeSymlink}}, {"a": {Data: x}, "d": {Mode: fs.ModeDir}},
	} {
		distinct[digest(other, ".")] = true
	}
	equal(t, len(distinct), 6)
}

func TestMediaType(t *testing.T) {
	for _, c := range [][3]string{
		{"report.MD", "<html>", "text/markdown"},
		{"a.xlsx", "PK\x03\x04", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"},
		{"picture", "\x89PNG\r\n\x1a\n", "image/png"},
		{"NOTES", "报告", "text/plain"},
		{"core", "\x00\x01", "application/octet-stream"},
	} {
		equal(t, mediaType(c[0], []byte(c[1])), c[2])
	}
}
