package workspace

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/internal/problem"
)

// digestOfX is the SHA-256 of "x".
const digestOfX = "2d711642b726b04401627ca9fbac32f5c8530fb1903cc4db02258717921a4881"

// rawPack stores a pack as a faulty client might write it.
func (r *rig) rawPack(body string, lines ...string) Pack {
	manifest := strings.Join(lines, "\n") + "\n"
	blob, err := r.store.Put(r.Context(), strings.NewReader(body+manifest))
	check(r, err)
	return Pack{Blob: blob, Manifest: int64(len(manifest))}
}

// fileLine is the manifest's line for a file that holds "x", with more fields
// that override its own.
func fileLine(path, more string) string {
	return fmt.Sprintf(`{"path":%q,"kind":"file","mode":420,"size":1,"sha256":%q,"media_type":"text/plain"%s}`, path, digestOfX, more)
}

func TestBadManifestsAreRefused(t *testing.T) {
	r := newRig(t)
	good := r.rawPack("x", fileLine("a", ""))
	equal(t, summary(r.load(good).Entries()), "file a")

	for want, manifests := range map[string][][]string{
		"line 1":            {{"not JSON"}},
		"not a path inside": {{fileLine("../a", "")}, {fileLine("/a", "")}, {fileLine("a//b", "")}, {fileLine(".", "")}},
		"out of order":      {{fileLine("a", ""), fileLine("a", "")}, {fileLine("b", ""), fileLine("a", "")}},
		"not a folder":      {{`{"path":"a","kind":"link","target":"/"}`, fileLine("a/b/c", "")}},
		"unknown kind":      {{`{"path":"a","kind":"device"}`}},
		"cannot have":       {{fileLine("a", `,"mode":2541`)}, {`{"path":"a","kind":"dir","mode":493,"artifact":true}`}},
		"no link can have":  {{`{"path":"a","kind":"link"}`}},
		"outside the pack":  {{fileLine("a", `,"at":1`)}, {fileLine("a", `,"size":-1`)}, {fileLine("a", `,"at":9223372036854775807`)}},
		"digest":            {{fileLine("a", `,"sha256":"abc"`)}},
		"media type":        {{fileLine("a", `,"media_type":"text/plain\r\nX: y"`)}},
		"holes":             {{fileLine("a", `,"holes":[{"at":0,"size":2}]`)}},
		"more than 64 GiB":  {{fileLine("a", `,"size":1099511627776,"holes":[{"at":0,"size":1099511627776}]`)}},
	} {
		for _, lines := range manifests {
			_, err := Load(t.Context(), r.store, r.rawPack("x", lines...))
			wantProblem(t, err, problem.Damaged, want)
		}
	}
	good.Manifest = good.Size + 1
	_, err := Load(t.Context(), r.store, good)
	wantProblem(t, err, problem.Damaged, "claims")
}

func TestAManifestKeepsEveryName(t *testing.T) {
	r, b := newRig(t), NewBuilder()
	var want []string
	for _, odd := range []string{`"`, `\`, `\\n`, `\u0041`, "\n\t\x01\x7f", "\xff\xc3", "é\u2028\ufffd😀", "<&>"} {
		for _, name := range []string{odd, "a" + odd + odd, strings.Repeat("long", 20) + odd + "z"} {
			check(t, b.AddBytes(name, nil))
			want = append(want, "file "+name)
		}
	}
	slices.Sort(want)
	equal(t, summary(r.load(r.upload(b)).Entries()), strings.Join(want, ", "))
}

func TestALineThatIsCutShortIsRefused(t *testing.T) {
	line := fileLine("a", `,"target":"\\\"\u00e9","holes":[{"at":0,"size":1}]`)
	for end := 1; end < len(line); end++ {
		if _, err := parseManifest([]byte(line[:end]), 1, 0); err == nil || !strings.Contains(err.Error(), "line 1") {
			t.Errorf("%s: %v", line[:end], err)
		}
	}
}

func TestWrongContentIsNeverDelivered(t *testing.T) {
	r := newRig(t)
	tree := r.load(r.rawPack("y", fileLine("a", "")))
	file, err := tree.Open(t.Context(), "a")
	check(t, err)
	data, err := io.ReadAll(file)
	wantProblem(t, err, problem.Damaged, `"a"`)
	equal(t, string(data), "")
	check(t, file.Close())

	dir := r.dir(`printf mine >a`)
	wantProblem(t, tree.Checkout(t.Context(), dir, nil), problem.Damaged, `"a"`)
	equal(t, onDisk(t, dir), map[string]string{"a": "-rw-r--r-- mine"})
}

func TestLaterPacksOverride(t *testing.T) {
	r := newRig(t)
	first := r.pack(`mkdir d; echo 1 >d/f; echo 1 >kept; ln -s d l`)
	marked := r.rawPack("x", fileLine("d", ""), fileLine("l/f", `,"artifact":true`))
	tree := r.load(first, Pack{}, marked, r.pack(`mkdir l; echo 2 >l/f`))
	equal(t, summary(tree.Entries()), "file d, file kept, dir l, file l/f")
	equal(t, summary(tree.Artifacts()), "file l/f")
	d, _ := tree.Lookup("./d")
	equal(t, d, Entry{Path: "d", Kind: File, Mode: 0o644, Size: 1, SHA256: digestOfX, MediaType: "text/plain", Layer: 2})

	var changes []string
	for _, c := range Diff(r.load(first), tree) {
		changes = append(changes, fmt.Sprint(c.Path, " ", c.Before != nil, " ", c.After != nil))
	}
	equal(t, changes, []string{"d true true", "d/f true false", "l true true", "l/f false true"})

	_, err := tree.Open(t.Context(), "d/f")
	wantProblem(t, err, problem.NotFound, "d/f")
	_, err = tree.Open(t.Context(), "l")
	wantProblem(t, err, problem.Invalid, "folder")
}

func TestCheckoutIntoAUsersFolder(t *testing.T) {
	r := newRig(t)
	f := r.open(Spec{})
	shell(t, f.Path(), `printf new >a; mkdir d; printf new >d/b; printf new >skip; ln -s a in; ln -s /absent out; ln -s in/../.. around`)
	_, pack := save(t, f)
	tree := r.load(pack)
	outside := r.dir(`printf mine >target`)

	dir := r.dir(`mkdir d; chmod 700 d; printf old >d/b; printf old >other; ln -s ` + outside + `/target a`)
	check(t, tree.Checkout(t.Context(), dir, func(e Entry) bool { return e.Path != "skip" }))
	equal(t, onDisk(t, dir), map[string]string{
		"a": "-rw-r--r-- new", "d": "drwx------", "d/b": "-rw-r--r-- new", "in": "-> a", "other": "-rw-r--r-- old",
	})

	for _, obstacle := range []string{"ln -s " + outside + " d", "mkdir e; ln -s e d", ": >d", "mkdir skip"} {
		dir := r.dir(obstacle)
		before := onDisk(t, dir)
		wantProblem(t, tree.Checkout(t.Context(), dir, nil), problem.Conflict, "must go")
		equal(t, onDisk(t, dir), before)
	}
	equal(t, onDisk(t, outside), map[string]string{"target": "-rw-r--r-- mine"})
}

func TestCheckoutReadsNeighboursTogether(t *testing.T) {
	r := newRig(t)
	f := r.open(Spec{})
	for i := range 200 {
		check(t, f.WriteFile(fmt.Sprintf("d%d/%d", i%3, i), []byte(strings.Repeat("x", i%50))))
	}
	_, pack := save(t, f)
	tree, dir := r.load(pack), t.TempDir()
	r.store.opens.Store(0)
	check(t, tree.Checkout(t.Context(), dir, nil))
	equal(t, r.store.opens.Load(), 1)
	equal(t, onDisk(t, dir), onDisk(t, f.Path()))
}
