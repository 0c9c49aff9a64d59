package workspace

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/internal/problem"
)

// failer is what the helpers need of a test, a benchmark or a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("-want +got:\n%s", cmp.Diff(want, got))
	}
}

func wantProblem(t failer, err error, code problem.Code, text string) {
	t.Helper()
	if !problem.Is(err, code) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got error %v, want a problem of kind %s with %q", err, code, text)
	}
}

// countingStore counts the reads that reach a real store.
type countingStore struct {
	events.Store
	opens atomic.Int64
}

func (s *countingStore) Open(ctx context.Context, b events.Blob, offset, length int64) (io.ReadCloser, error) {
	s.opens.Add(1)
	return s.Store.Open(ctx, b, offset, length)
}

// rig is a blob store and a worker's cache on it.
type rig struct {
	testing.TB
	store *countingStore
	cache *Cache
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, store: &countingStore{Store: streamtest.Blobs(t)}}
	r.cache = r.newCache(nil)
	return r
}

func (r *rig) newCache(owner *Owner) *Cache {
	c, err := NewCache(r.TempDir(), r.store, owner)
	check(r, err)
	r.Cleanup(func() { check(r, c.Close()) })
	return c
}

// dir returns a new folder in which commands have run.
func (r *rig) dir(commands string) string {
	dir := filepath.Join(r.TempDir(), "dir")
	check(r, os.Mkdir(dir, 0o755))
	r.Cleanup(func() { check(r, removeAll(-1, dir)) })
	shell(r, dir, commands)
	return dir
}

// pack uploads what commands make in an empty folder.
func (r *rig) pack(commands string) Pack {
	b := NewBuilder()
	check(r, b.AddPath(r.dir(commands), "."))
	return r.upload(b)
}

func (r *rig) upload(b *Builder) Pack {
	p, err := b.Upload(r.Context(), r.store)
	check(r, err)
	return p
}

func (r *rig) load(chain ...Pack) *Tree {
	tree, err := Load(r.Context(), r.store, chain...)
	check(r, err)
	return tree
}

func (r *rig) open(spec Spec) *Folder {
	r.Helper()
	f, err := r.cache.Open(r.Context(), spec)
	check(r, err)
	r.Cleanup(func() { check(r, f.Close()) })
	return f
}

// save scans f and checkpoints all that has changed.
func save(t failer, f *Folder) ([]Entry, Pack) {
	t.Helper()
	changes, err := f.Scan()
	check(t, err)
	p, err := f.Checkpoint(context.Background(), changes)
	check(t, err)
	return changes, p
}

func shell(t failer, dir, commands string) {
	t.Helper()
	cmd := exec.Command("sh", "-ec", "umask 022\n"+commands)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", commands, err, out)
	}
}

// onDisk describes all below dir, by means independent of the package.
func onDisk(t failer, dir string) map[string]string {
	t.Helper()
	found := map[string]string{}
	check(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		if err != nil || name == dir {
			return err
		}
		what := info.Mode().String()
		if info.Mode().IsRegular() {
			var data []byte
			data, err = os.ReadFile(name)
			what += " " + string(data)
		} else if info.Mode()&fs.ModeSymlink != 0 {
			what, err = os.Readlink(name)
			what = "-> " + what
		}
		found[name[len(dir)+1:]] = what
		return err
	}))
	return found
}

// summary writes entries as "file a, dir b".
func summary(entries []Entry) string {
	parts := make([]string, len(entries))
	for i, e := range entries {
		parts[i] = fmt.Sprint(e.Kind, " ", e.Path)
	}
	return strings.Join(parts, ", ")
}
