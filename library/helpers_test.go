package library_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// tester is what *testing.T, *testing.B and *rapid.T have in common.
type tester interface {
	Helper()
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
}

// lib is a State that is changed only as the leader and its followers change
// one: by deciding a command, and applying its events as read back from JSON.
type lib struct {
	*library.State
	t   tester
	seq uint64
	now time.Time
}

func newLib(t tester) *lib {
	return &lib{State: library.NewState(), t: t, now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)}
}

// try returns the types of the events that c made.
func (l *lib) try(c library.Command) (types []string, err error) {
	l.t.Helper()
	payloads, err := c.Decide(l.State, l.now)
	for _, payload := range payloads {
		known := library.Payloads()
		data := known[slices.IndexFunc(known, func(p events.Payload) bool { return reflect.TypeOf(p) == reflect.TypeOf(payload) })]
		check(l.t, json.Unmarshal(must(json.Marshal(payload))(l.t), data))
		l.seq++
		check(l.t, l.Apply(events.Event{Seq: l.seq, Time: l.now, Type: data.EventType(), Actor: "ada", Data: data}))
		types = append(types, data.EventType())
	}
	return types, err
}

func (l *lib) do(c library.Command) []string {
	l.t.Helper()
	return must(l.try(c))(l.t)
}

func (l *lib) install(packages ...library.Package) []string {
	l.t.Helper()
	return l.do(library.Install{Packages: packages})
}

func (l *lib) unchanged(c library.Command) {
	l.t.Helper()
	if types := l.do(c); len(types) > 0 {
		l.t.Errorf("%+v made %v, want no events", c, types)
	}
}

func (l *lib) refuses(c library.Command, code problem.Code, cause string) {
	l.t.Helper()
	types, err := l.try(c)
	if wantProblem(l.t, err, code, cause); len(types) > 0 {
		l.t.Errorf("a refusal made %v", types)
	}
}

// uses checks which package a new job of agent gets for a skill.
func (l *lib) uses(agent, name string, want library.Package) {
	l.t.Helper()
	equal(l.t, "the version of "+name+" for "+agent, must(l.Admit(agent, name, ""))(l.t).Digest, want.Digest)
}

func (l *lib) bars(agent, name, pinned string, code problem.Code, cause string) {
	l.t.Helper()
	_, err := l.Admit(agent, name, pinned)
	wantProblem(l.t, err, code, cause)
}

// restart replaces the state by its snapshot.
func (l *lib) restart() {
	l.t.Helper()
	snapshot := must(json.Marshal(l.State))(l.t)
	l.State = new(library.State)
	check(l.t, json.Unmarshal(snapshot, l.State))
}

func newPackage(name, version string) library.Package {
	digest := fmt.Sprintf("%x", sha256.Sum256([]byte(name+version)))
	return library.Package{
		Name: name, Source: "/skills/" + name, Digest: digest, Root: ".",
		Pack: workspace.Pack{Blob: events.Blob{At: 1, Size: 1, Digest: digest}, Manifest: 1},
	}
}

// lone is a package of one skill.
func lone(k library.Skill, version string) library.Package {
	p := newPackage(k.Name, version)
	k.Dir = "."
	p.Skills = []library.Skill{k}
	return p
}

// plugin takes its skills, in order, by their bare names.
func plugin(name, version string, skills ...library.Skill) library.Package {
	p := newPackage(name, version)
	p.Plugin, p.Workflow = true, &library.Workflow{}
	for _, k := range skills {
		k.Dir, k.Name = "skills/"+k.Name, name+":"+k.Name
		p.Skills = append(p.Skills, k)
	}
	return p
}

func from(source string, p library.Package) library.Package {
	p.Source = source
	return p
}

func skill(name string) library.Skill { return library.Skill{Name: name, Description: "About " + name} }

func check(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func must[T any](v T, err error) func(tester) T {
	return func(t tester) T {
		t.Helper()
		check(t, err)
		return v
	}
}

func equal[T any](t tester, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s (-want +got):\n%s", what, cmp.Diff(want, got))
	}
}

func wantProblem(t tester, err error, code problem.Code, cause string) {
	t.Helper()
	if p := problem.From(err); p == nil || p.Code != code || !strings.Contains(p.Message+" "+p.Hint, cause) {
		t.Errorf("got %#v, want a %s problem that mentions %q", p, code, cause)
	}
}
