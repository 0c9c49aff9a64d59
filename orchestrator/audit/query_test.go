package audit_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
)

func each[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, "; ")
}

func expect(t *testing.T, what, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %s\nwant %s", what, got, want)
	}
}

func TestFilters(t *testing.T) {
	t.Parallel()
	s := tell(t)
	answer := s.first(s.report, "job.messaged")
	const ranOnce = "job.created; job.claimed; job.step_started; job.step_finished; job.succeeded"
	for want, filter := range map[string]audit.Filter{
		"lesson.added; " + ranOnce: {Agent: "scout"},
		ranOnce:                    {Agent: "scout", Skill: "greeter", Type: "job"},
		"lesson.added; lesson.retired; lesson.added; lesson.added": {Agent: "analyst", Type: "lesson"},
		"package.installed; package.installed":                     {Skill: "greeter", Type: "package"},
		"job.created; job.created":                                 {Skill: "greeter", Type: "job.created"},
		"job.created; job.retried":                                 {Job: s.failed, Actor: "alice"},
		"job.messaged":                                             {Since: answer.Time, Until: answer.Time, Actor: "alice"},
		"":                                                         {Skill: "greet"},
		"lesson.retired":                                           {Skill: "greeter", Type: "lesson.retired"},
	} {
		expect(t, fmt.Sprint(filter), each(s.events(filter), func(e events.Event) string { return e.Type }), want)
	}
	if err := audit.Log(t.Context(), s.Log(), audit.Filter{Type: "jobs"}, false, nil); !problem.Is(err, problem.Invalid) {
		t.Errorf("an unknown type: %v", err)
	}
}

func TestAPartOfTheLogIsTheSameAsInTheWhole(t *testing.T) {
	t.Parallel()
	s := tell(t)
	for range 2 { // each takeover is a frame with no event
		s.Restart(nil)
		s.Restart(nil)
		s.run(api.Succeeded, api.Request{Steps: []api.Step{{Run: ":"}}})
	}
	s.Restart(nil)
	var all []events.Event
	must(s.Log().Replay(t.Context(), events.Head{}, must(s.Log().End(t.Context())), func(f *events.Frame, _ events.Head) error {
		all = append(all, f.Events...)
		return nil
	}))
	number := func(e events.Event) string { return fmt.Sprint(e.Seq) }
	compare := func(f audit.Filter, keep func(events.Event) bool) {
		want := slices.DeleteFunc(slices.Clone(all), func(e events.Event) bool { return !keep(e) })
		expect(t, fmt.Sprint(f), each(s.events(f), number), each(want, number))
		slices.Reverse(want)
		expect(t, fmt.Sprint("backwards, ", f), each(must(audit.Recent(t.Context(), s.Client, f, math.MaxUint64, len(all), nil)), number), each(want, number))
	}
	for _, from := range all {
		compare(audit.Filter{After: from.Seq, Actor: "alice"}, func(e events.Event) bool { return e.Seq > from.Seq && e.Actor == "alice" })
		compare(audit.Filter{Since: from.Time}, func(e events.Event) bool { return !e.Time.Before(from.Time) })
	}
	for _, name := range api.NewSchema().Types() {
		compare(audit.Filter{Type: name}, func(e events.Event) bool { return e.Type == name })
	}
}

func TestAPartOfTheLogIsChecked(t *testing.T) {
	t.Parallel()
	s := tell(t)
	since := s.first(s.other, "job.created").Time
	frames := s.dump(stream.LogStream)
	for i := range frames {
		frames[i].Text = strings.ReplaceAll(frames[i].Text, "alice", "alive")
	}
	s.replace(stream.LogStream, frames)
	for _, f := range []audit.Filter{{Type: "lesson"}, {Type: "job.failed"}, {Since: since}} {
		if err := audit.Log(t.Context(), s.Log(), f, false, func(events.Event) error { return nil }); !problem.Is(err, problem.Damaged) {
			t.Errorf("%v: %v", f, err)
		}
	}
}

func TestAJobsHistoryIsTheSameFromTheIndex(t *testing.T) {
	t.Parallel()
	s := tell(t)
	for _, prepare := range []func(){func() {}, s.reindex} {
		prepare()
		for _, job := range []string{s.report, s.other, s.failed} {
			var indexed []events.Event
			must(0, audit.JobLog(t.Context(), s.Client, audit.Filter{Job: api.ShortID(job)}, false, func(e events.Event) error {
				indexed = append(indexed, e)
				return nil
			}))
			if diff := cmp.Diff(s.events(audit.Filter{Job: job}), indexed); diff != "" {
				t.Error(diff)
			}
		}
	}

	past, count := len(s.events(audit.Filter{Job: s.other})), 0
	err := audit.JobLog(t.Context(), s.Client, audit.Filter{Job: s.other}, true, func(e events.Event) error {
		if count++; e.Count != count {
			t.Errorf("event %d came as number %d", e.Count, count)
		} else if count == past {
			do(s, api.EraseJobs, api.Erase{ID: s.failed})
			do(s, api.EraseJobs, api.Erase{ID: s.other})
		} else if count > past {
			return context.Canceled
		}
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Error(err)
	}
}

func TestPastState(t *testing.T) {
	t.Parallel()
	s := tell(t)
	parked, last := s.first(s.report, "job.parked"), s.seal().Events
	describe := func(at audit.Moment, agent string) string {
		state := must(audit.StateAt(t.Context(), s.Client, audit.StateRequest{At: at, Agent: agent, Finished: 2}))
		state.Skills = slices.DeleteFunc(state.Skills, func(k library.SkillInfo) bool { return k.Name != "greeter" })
		return strings.Join([]string{
			each(state.Jobs, func(j audit.JobState) string { return j.Agent + " " + string(j.Status) }),
			each(state.Skills, func(k library.SkillInfo) string { return fmt.Sprint(k.Digest == s.v1, k.Enabled, k.Secrets) }),
			each(state.Lessons, func(l library.Lesson) string { return l.Text + l.RetiredReason }),
		}, " | ")
	}
	const then = "analyst waiting_on_user | true true [TOKEN] | Shout.human_revoked; Be brief."
	expect(t, "at an event", describe(audit.Moment{Seq: parked.Seq}, "analyst"), then)
	expect(t, "at its time", describe(audit.Moment{Time: parked.Time}, "analyst"), then)
	expect(t, "before it", describe(audit.Moment{Seq: parked.Seq - 1}, "analyst"), strings.Replace(then, "waiting_on_user", "running", 1))
	expect(t, "before all", describe(audit.Moment{Time: parked.Time.AddDate(-1, 0, 0)}, ""), " |  | ")
	expect(t, "now", describe(audit.Moment{}, "analyst"), "analyst succeeded | false false [TOKEN] | Shout.human_revoked; Be brief.; Too late.")
	expect(t, "everyone", describe(audit.Moment{Seq: last}, ""), "scout succeeded; default failed | false true [] | Shout.human_revoked; Be brief.; Be quick.; Too late.")
	if _, err := audit.StateAt(t.Context(), s.Client, audit.StateRequest{At: audit.Moment{Seq: last + 1}}); !problem.Is(err, problem.NotFound) {
		t.Errorf("past the end: %v", err)
	}
}

func TestImpact(t *testing.T) {
	t.Parallel()
	s := tell(t)
	names := strings.NewReplacer(s.v1, "v1", s.v2, "v2", s.report, "report", s.other, "other")
	describe := func(skill string) string {
		impact := must(audit.SkillImpact(t.Context(), s.Client, skill, "", nil))
		return names.Replace(strings.Join([]string{
			each(impact.Versions, func(v library.VersionInfo) string { return v.Digest + " " + v.Actor }),
			each(impact.Changes, func(c audit.Change) string { return fmt.Sprintf("%s %s:%s %t", c.Type, c.Agent, c.Digest, c.Enabled) }),
			each(impact.Jobs, func(j *audit.Affected) string {
				return j.ID + " " + each(j.Artifacts, func(a audit.Artifact) string { return a.Path })
			}),
		}, " | "))
	}
	expect(t, "the first version", describe("greeter@"+s.v1[:8]), "v1 alice | package.installed :v1 true; skill.granted analyst:v1 true; "+
		"package.installed : false; package.installed analyst: false | report final.txt; greeting.txt")
	expect(t, "all versions", describe("greeter"), "v2 alice; v1 alice | package.installed :v1 true; skill.granted analyst:v1 true; "+
		"package.installed :v2 true; package.installed analyst:v2 true; skill.disabled analyst:v2 false | report final.txt; greeting.txt; other greeting.txt")
	for _, unknown := range []string{"greter", "greeter@xyz"} {
		if _, err := audit.SkillImpact(t.Context(), s.Client, unknown, "", nil); !problem.Is(err, problem.NotFound) {
			t.Errorf("%s: %v", unknown, err)
		}
	}

	p := must(audit.JobProvenance(t.Context(), s.Client, api.ShortID(s.report)))
	expect(t, "provenance", names.Replace(strings.Join([]string{
		each(p.Inputs, func(a api.Artifact) string { return a.Path }),
		each(p.Skills, func(u audit.Use) string { return u.Name + "@" + u.Digest }),
		each(p.Lessons, func(l audit.Taught) string { return l.Text }),
		each(p.Receipts, func(r audit.Receipt) string { return r.Tier }),
		each(p.Approvals, func(a audit.Approval) string { return a.Actor + " " + a.Text }),
		each(p.Artifacts, func(a audit.Artifact) string {
			return fmt.Sprint(a.Path, " ", a.Source, " ", a.Seq > p.Approvals[0].Seq)
		}),
	}, " | ")), "name.txt | greeter@v1 | Be brief. | none; none | alice yes | final.txt step 3 true; greeting.txt step 1 false")
}

func TestAnAuditorsTokenIsEnoughAndChangesNothing(t *testing.T) {
	t.Parallel()
	s, ctx := tell(t), t.Context()
	token := do(s, api.CreateToken, api.TokenRequest{Name: "eve", Role: api.Auditor})
	before := s.seal()
	s.Client = must(orchestrator.Connect(orchestrator.Options{Server: s.Node.URL(), Token: token.Text}))
	defer s.Close()
	key := must(orchestrator.Call(ctx, s.Client, api.ShowSealKey, api.None{})).Key
	must(orchestrator.Call(ctx, s.Client, api.Seal, api.None{}))
	must(audit.StateAt(ctx, s.Client, audit.StateRequest{}))
	must(audit.SkillImpact(ctx, s.Client, "greeter", "", nil))
	must(audit.JobProvenance(ctx, s.Client, s.report))
	if len(s.events(audit.Filter{Type: "lesson"})) == 0 || len(s.events(audit.Filter{After: before.Events - 1})) != 1 {
		t.Error("a part of the log is missing")
	}
	if verdict, _ := verifyBundle(t, s.export(s.report), key); !verdict.OK {
		t.Error(verdict.Error)
	}
	if v := s.verify(audit.WithContent(), audit.Against(before)); !v.OK || v.Root != before.Root {
		t.Errorf("%+v; the root was %s", v, before.Root)
	}
}

func TestImpactKeepsVersionsAndOwnersApart(t *testing.T) {
	t.Parallel()
	s, ctx := start(t), t.Context()
	add := func(agent, script string) string {
		must(load.AddFS(ctx, s.Library(), fstest.MapFS{
			"SKILL.md": {Data: []byte("---\nname: own\ndescription: Writes.\n---\n")}, "run.sh": {Data: []byte(script)},
		}, "own", load.Options{Agent: agent}))
		return do(s, api.ListVersions, api.Named{Agent: agent, Name: "own"})[0].Digest
	}
	steps := []api.Step{{Skill: "own", Script: "run.sh"}}
	bad := add("ann", "echo > bad.txt; exit 1")
	job := s.run(api.Failed, api.Request{Agent: "ann", Steps: steps})
	good := add("ann", "echo > good.txt")
	do(s, api.RetryJob, api.JobID{ID: job})
	s.await(job, api.Succeeded)
	add("bob", "echo > bobs.txt")
	s.run(api.Succeeded, api.Request{Agent: "bob", Steps: steps})
	for skill, want := range map[string]string{"own@" + bad: "bad.txt", "own@" + good: "good.txt", "own": "bad.txt; good.txt"} {
		expect(t, skill, each(must(audit.SkillImpact(ctx, s.Client, skill, "ann", nil)).Jobs, func(j *audit.Affected) string {
			return each(j.Artifacts, func(a audit.Artifact) string { return a.Path })
		}), want)
	}
}
