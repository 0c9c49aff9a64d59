package load_test

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream/streamtest"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
)

const frameSize = 256 << 10

// server is a library over a real blob store. Installs pass through JSON, as
// they do on the wire, and each decision must fit a frame.
type server struct {
	testing.TB
	events.Store
	*load.Reader
	puts atomic.Int64

	mu    sync.Mutex
	state *library.State
	log   []events.Event
}

func newServer(t testing.TB) *server {
	s := &server{TB: t, Store: streamtest.Blobs(t), state: library.NewState()}
	s.Reader = load.NewReader(s)
	return s
}

func (s *server) Put(ctx context.Context, r io.Reader) (events.Blob, error) {
	s.puts.Add(1)
	return s.Store.Put(ctx, r)
}

func (s *server) try(c library.Command) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	payloads, err := c.Decide(s.state, time.Now())
	size := 0
	for _, data := range payloads {
		event := events.Event{Seq: uint64(len(s.log) + 1), Time: time.Now(), Type: data.EventType(), Actor: "admin", Data: data}
		line, err := json.Marshal(event)
		if size += len(line); err != nil || size > frameSize {
			return fmt.Errorf("a decision of %d bytes does not fit a frame: %w", size, err)
		}
		if err := s.state.Apply(event); err != nil {
			return err
		}
		s.log = append(s.log, event)
	}
	return err
}

func (s *server) do(c library.Command) {
	s.Helper()
	check(s, s.try(c))
}

func (s *server) library() load.Library {
	return load.Library{
		Store: s,
		Plan: func(_ context.Context, c library.Install) ([]library.Prospect, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.state.Plan(c)
		},
		Install: func(_ context.Context, c library.Install) error {
			var received library.Install
			sent, err := json.Marshal(c)
			if err == nil {
				err = json.Unmarshal(sent, &received)
			}
			if err != nil {
				return err
			}
			return s.try(received)
		},
		Skills: func(_ context.Context, q library.ListSkills) ([]library.SkillInfo, error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			return s.state.Skills(q)
		},
	}
}

func (s *server) add(path string, opts load.Options) *load.Result {
	s.Helper()
	result, err := load.AddPath(s.Context(), s.library(), path, opts)
	check(s, err)
	return result
}

// refuses checks that adding path fails for the given cause, and leaves nothing behind.
func (s *server) refuses(path string, opts load.Options, code problem.Code, cause string) {
	s.Helper()
	puts, logged := s.puts.Load(), len(s.log)
	_, err := load.AddPath(s.Context(), s.library(), path, opts)
	wantProblem(s, err, code, cause)
	if s.puts.Load() != puts || len(s.log) != logged {
		s.Errorf("the refusal of %s left blobs or events behind", path)
	}
}

func (s *server) tryView(q library.ViewSkill) (*load.View, error) {
	allowed, err := s.state.View(q)
	if err != nil {
		return nil, err
	}
	return s.View(s.Context(), allowed)
}

func (s *server) view(name, file string) *load.View {
	s.Helper()
	view, err := s.tryView(library.ViewSkill{Viewer: library.Viewer{Agent: "default"}, Name: name, File: file})
	check(s, err)
	return view
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func wantProblem(t testing.TB, err error, code problem.Code, cause string) {
	t.Helper()
	p := problem.From(err)
	if p == nil || p.Code != code || !strings.Contains(p.Message+" "+p.Hint, cause) || p.Hint == "" || strings.Contains(p.Message, "\n") {
		t.Errorf("got %#v, want a one-line %s problem with a hint that mentions %q", p, code, cause)
	}
}

// wantDiagnostic checks for a diagnostic that, written out, holds all the parts.
func wantDiagnostic(t testing.TB, list []load.Diagnostic, parts ...string) {
	t.Helper()
	if !slices.ContainsFunc(list, func(d load.Diagnostic) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(d.String(), part) })
	}) {
		t.Errorf("no diagnostic has %q among %q", parts, list)
	}
}

func names(skills []library.SkillInfo) (list []string) {
	for _, k := range skills {
		list = append(list, k.Name)
	}
	return list
}

// files maps paths to contents. A content of "-> target" is a link.
type files map[string]string

func (f files) write(t testing.TB, dir string) string {
	t.Helper()
	for name, content := range f {
		name = filepath.Join(dir, name)
		check(t, os.MkdirAll(filepath.Dir(name), 0o755))
		if target, isLink := strings.CutPrefix(content, "-> "); isLink {
			check(t, os.Symlink(target, name))
		} else {
			check(t, os.WriteFile(name, []byte(content), 0o644))
		}
	}
	return dir
}

// at writes the files to a new folder, and returns the path of name in it.
func (f files) at(t testing.TB, name string) string {
	t.Helper()
	return filepath.Join(f.write(t, t.TempDir()), name)
}

func (f files) zipped(t testing.TB) []byte {
	t.Helper()
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(f)) {
		header := &zip.FileHeader{Name: name, Method: zip.Deflate}
		content, isLink := strings.CutPrefix(f[name], "-> ")
		if isLink {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		file, err := w.CreateHeader(header)
		check(t, err)
		_, err = io.WriteString(file, content)
		check(t, err)
	}
	check(t, w.Close())
	return archive.Bytes()
}

// zip writes the files as an archive of this name.
func (f files) zip(t testing.TB, name string) string {
	t.Helper()
	return files{name: string(f.zipped(t))}.at(t, name)
}

// skill is a SKILL.md with more lines of frontmatter.
func skill(name string, more ...string) string {
	return fmt.Sprintf("---\nname: %s\ndescription: About %s.\n%s---\n\nDo %s.\n", name, name, strings.Join(append(more, ""), "\n"), name)
}
