package orchestrator_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"testing/fstest"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"pgregory.net/rapid"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

// TestTheAPIAgreesWithAModel drives a real node with random commands, playing
// the worker too, and after each compares its answers with those of a few
// slices and maps. Between commands the node may restart from its index, from
// an older copy of it, from a damaged one, or from none.
func TestTheAPIAgreesWithAModel(t *testing.T) {
	given := map[string]bool{}
	flag.Visit(func(f *flag.Flag) { given[f.Name] = true })
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "8", "rapid.steps": "60", "rapid.nofailfile": "true"} {
		if !given[name] {
			must(0, flag.Set(name, value))
		}
	}
	rapid.Check(t, func(r *rapid.T) {
		m := &model{k: nodetest.Start(scoped{t, r}, node.Settings{}), ctx: r.Context(), on: map[string]bool{}, inbox: map[string][]string{}}
		skill := fstest.MapFS{"tool/SKILL.md": {Data: []byte("---\nname: tool\ndescription: A tool.\n---\nUse it.\n")}}
		must(load.AddFS(m.ctx, m.k.Library(), skill, "test", load.Options{}))
		r.Repeat(map[string]func(*rapid.T){
			"": m.check, "submit": m.submit, "submit too": m.submit, "claim": m.claim, "claim too": m.claim, "end": m.end, "end too": m.end,
			"stop": m.stop, "retry": m.retry, "send": m.send, "switch": m.flip, "lesson": m.lesson, "restart": m.restart,
		})
		if verdict := must(audit.Verify(m.ctx, m.k.Client)); !verdict.OK {
			r.Fatal(verdict.Error)
		}
	})
}

// scoped ends a node with one run of the property rather than with the test.
type scoped struct {
	*testing.T
	run *rapid.T
}

func (s scoped) Cleanup(f func()) { s.run.Cleanup(f) }

type model struct {
	k   *nodetest.Kraal
	ctx context.Context

	jobs    []*modelJob         // oldest first
	served  []string            // agents, in the order of their claims
	inbox   map[string][]string // by agent
	on      map[string]bool     // the skill's switches, by agent; "" is global
	lessons []string            // the default agent's
	backup  []byte              // an earlier index
}

type modelJob struct {
	ID, Agent string
	Status    api.Status
	Attempt   int

	key, task                 string
	priority, claim, messages int
	next                      int // attempt
}

var agents = []string{"ann", "bob", api.DefaultAgent}

func oneOf[T any](r *rapid.T, label string, choices ...T) T {
	if len(choices) == 0 {
		r.Skip("no ", label)
	}
	return choices[rapid.IntRange(0, len(choices)-1).Draw(r, label)]
}

func (m *model) where(keep func(*modelJob) bool) []*modelJob {
	return slices.DeleteFunc(slices.Clone(m.jobs), func(j *modelJob) bool { return !keep(j) })
}

func (m *model) settle(j *modelJob, status api.Status) {
	j.Status = status
	m.inbox[j.Agent] = append(m.inbox[j.Agent], j.ID+" "+string(status))
}

func equal(r *rapid.T, what string, got, want any) {
	r.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.IgnoreUnexported(modelJob{}), cmpopts.EquateEmpty()); diff != "" {
		r.Fatalf("%s (-model +kraal):\n%s", what, diff)
	}
}

// refused checks that err is a problem with the code exactly if the model expects one.
func refused(r *rapid.T, err error, expected bool, code problem.Code) bool {
	r.Helper()
	if expected && !problem.Is(err, code) || !expected && err != nil {
		r.Fatalf("expected %s: %t; got %v", code, expected, err)
	}
	return expected
}

func (m *model) submit(r *rapid.T) {
	j := &modelJob{
		Agent: oneOf(r, "agent", agents...), key: oneOf(r, "key", "", "", "k1", "k2"), task: oneOf(r, "task", "x", "y"),
		priority: oneOf(r, "priority", 0, 0, 1), Status: api.Queued, next: 1,
	}
	job, err := m.k.Submit(m.ctx, api.Request{Agent: j.Agent, Kind: "task", Key: j.key, Task: j.task, Policy: api.Policy{Priority: j.priority, MaxAttempts: 1}})
	same := m.where(func(o *modelJob) bool { return j.key != "" && o.key == j.key && o.Agent == j.Agent })
	switch {
	case refused(r, err, len(same) > 0 && (same[0].task != j.task || same[0].priority != j.priority), problem.Conflict):
	case len(same) > 0:
		equal(r, "the key's job", job.ID, same[0].ID)
	default:
		j.ID, m.jobs = job.ID, append(m.jobs, j)
	}
}

func (m *model) claim(r *rapid.T) {
	queued := m.where(func(j *modelJob) bool { return j.Status == api.Queued })
	slices.SortStableFunc(queued, func(a, b *modelJob) int {
		return cmp.Or(slices.Index(m.served, a.Agent)-slices.Index(m.served, b.Agent), cmp.Compare(a.Agent, b.Agent), b.priority-a.priority)
	})
	j := oneOf(r, "queued job", queued[:min(1, len(queued))]...)
	poll := api.Poll{ID: api.NewID(), Kinds: []string{"task"}, Max: 1}
	for range oneOf(r, "sends", 1, 2) {
		equal(r, "the claimed job", must(orchestrator.Call(m.ctx, m.k.Client, api.ClaimJobs, poll))[0].Job.ID, j.ID)
	}
	j.Status, j.claim, j.Attempt = api.Running, j.claim+1, j.next
	m.served = append(slices.DeleteFunc(m.served, func(agent string) bool { return agent == j.Agent }), j.Agent)
}

// end reports on a job's latest claim or the one before, in force or not.
func (m *model) end(r *rapid.T) {
	j := oneOf(r, "claimed job", m.where(func(j *modelJob) bool { return j.Status == api.Running || j.claim > 0 && j.Status == api.Stopped })...)
	claim := j.claim - oneOf(r, "claims behind", 0, 0, 0, 1)
	to := oneOf(r, "outcome", api.Succeeded, api.Failed, api.WaitingOnUser, api.Queued)
	end := map[api.Status]*api.End{
		api.Succeeded: {}, api.Failed: {Error: problem.New(problem.Failed, "no")}, api.WaitingOnUser: {Park: &api.Question{}}, api.Queued: {Requeue: api.Shutdown},
	}[to]
	must(orchestrator.Call(m.ctx, m.k.Client, api.ReportJobs, []api.Report{{ClaimID: api.ClaimID{Job: j.ID, Claim: claim}, Progress: 1, End: end}}))
	switch {
	case j.Status != api.Running || claim != j.claim:
	case to == api.Queued || to == api.WaitingOnUser && j.messages > 0:
		j.Status = api.Queued
	default:
		m.settle(j, to)
	}
}

func (m *model) stop(r *rapid.T) {
	j := oneOf(r, "job", m.jobs...)
	if must(m.k.Stop(m.ctx, j.ID)); !j.Status.Finished() {
		m.settle(j, api.Stopped)
	}
}

func (m *model) retry(r *rapid.T) {
	j := oneOf(r, "job", m.jobs...)
	_, err := orchestrator.Call(m.ctx, m.k.Client, api.RetryJob, api.JobID{ID: api.ShortID(j.ID)})
	if !refused(r, err, j.Status != api.Failed && j.Status != api.Stopped, problem.Conflict) {
		j.Status, j.next = api.Queued, j.Attempt+1
	}
}

func (m *model) send(r *rapid.T) {
	j := oneOf(r, "job", m.jobs...)
	if _, err := m.k.Send(m.ctx, j.ID, "hello"); !refused(r, err, j.Status.Finished(), problem.Conflict) {
		if j.messages++; j.Status == api.WaitingOnUser {
			j.Status = api.Queued
		}
	}
}

func (m *model) flip(r *rapid.T) {
	agent, to := oneOf(r, "agent", "", "ann", "bob"), oneOf(r, "position", library.Enable, library.Disable, library.Inherit)
	must(orchestrator.Call(m.ctx, m.k.Client, api.SwitchSkill, library.SwitchSkill{Agent: agent, Name: "tool", To: to}))
	if m.on[agent] = to == library.Enable; to == library.Inherit {
		delete(m.on, agent)
	}
}

func (m *model) lesson(r *rapid.T) {
	if len(m.lessons) > 2 {
		must(orchestrator.Call(m.ctx, m.k.Client, api.RetireLesson, library.RetireLesson{ID: m.lessons[0]}))
		m.lessons = m.lessons[1:]
	}
	id := api.NewID()
	must(orchestrator.Call(m.ctx, m.k.Client, api.AddLesson, library.AddLesson{ID: id, Skill: "tool", Text: fmt.Sprint("Lesson ", id)}))
	m.lessons = append(m.lessons, id)
}

func (m *model) restart(r *rapid.T) {
	how, path := oneOf(r, "index", "kept", "older", "deleted", "damaged"), filepath.Join(m.k.Config.Data, "index.db")
	m.k.Restart(func() {
		current := must(os.ReadFile(path))
		switch how {
		case "older":
			must(0, os.WriteFile(path, m.backup, 0o600))
		case "deleted":
			must(0, os.Remove(path))
		case "damaged":
			must(0, os.WriteFile(path, current[100:], 0o600))
		}
		m.backup = current
	})
}

func (m *model) check(r *rapid.T) {
	agent, status := oneOf(r, "agent", agents...), oneOf(r, "status", api.Statuses()...)
	filter := oneOf(r, "filter", api.Filter{}, api.Filter{Agent: agent}, api.Filter{Status: status}, api.Filter{Agent: agent, Status: status})
	// One job is looked at before the list, which brings the index up to date.
	if len(m.jobs) > 0 {
		j := oneOf(r, "job", m.jobs...)
		job := must(m.k.Job(m.ctx, j.ID))
		equal(r, "show", modelJob{ID: job.ID, Agent: job.Agent, Status: job.Status, Attempt: job.Attempt}, *j)
	}
	m.checkLibrary(r, agent)
	if !rapid.Bool().Draw(r, "list") {
		return
	}
	var listed []*modelJob
	for _, job := range slices.Backward(must(orchestrator.Call(m.ctx, m.k.Client, api.ListJobs, api.ListRequest{Filter: filter, Limit: 1000}))) {
		listed = append(listed, &modelJob{ID: job.ID, Agent: job.Agent, Status: job.Status, Attempt: job.Attempt})
	}
	equal(r, "list", listed, m.where(func(j *modelJob) bool {
		return cmp.Or(filter.Agent, j.Agent) == j.Agent && cmp.Or(filter.Status, j.Status) == j.Status
	}))

	var notices []string
	for page := (api.InboxRequest{Agent: agent, Limit: 3}); ; {
		read := must(orchestrator.Call(m.ctx, m.k.Client, api.ReadInbox, page))
		for _, n := range read {
			notices, page.Cursor = append(notices, n.Job.ID+" "+string(n.Status)), n.Cursor
		}
		if len(read) == 0 {
			break
		}
	}
	equal(r, "inbox", notices, m.inbox[agent])
}

func (m *model) checkLibrary(r *rapid.T, agent string) {
	enabled := true
	for _, scope := range []string{"", agent} {
		if on, set := m.on[scope]; set {
			enabled = on
		}
	}
	_, err := orchestrator.Call(m.ctx, m.k.Client, api.CheckJob, api.Request{Agent: agent, Steps: []api.Step{{Skill: "tool", Script: "x"}}})
	refused(r, err, !enabled, problem.Disabled)
	view, err := orchestrator.Call(m.ctx, m.k.Client, api.ViewSkill, library.ViewSkill{Viewer: library.Viewer{Agent: agent}, Name: "tool"})
	if refused(r, err, !enabled, problem.Disabled) {
		return
	}
	var got, want []string
	for _, lesson := range view.Lessons {
		got = append(got, lesson.ID)
	}
	if agent == api.DefaultAgent {
		want = m.lessons
	}
	equal(r, "lessons", got, want)
}
