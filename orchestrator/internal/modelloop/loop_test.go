package modelloop_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/modeltest"
	"github.com/kraal/kraal/orchestrator/node"
)

func eachProvider(t *testing.T, test func(*rig), adjust ...func(*node.ModelSettings)) {
	t.Parallel()
	for _, provider := range []string{"openai", "anthropic"} {
		t.Run(provider, func(t *testing.T) { test(start(t, provider, adjust...)) })
	}
}

func TestTools(t *testing.T) {
	eachProvider(t, func(r *rig) {
		r.install(map[string]string{"greet/SKILL.md": skill("greet", "Says hello."), "greet/hello.sh": "echo hello $1 $WORD"})
		call(r, api.SetAgent, library.SetAgent{Agent: "default", Prompt: &library.Prompt{Text: "You are Ada."}})
		both := reply{Calls: slices.Concat(use("edit_file", "path", "a/b.txt", "old", "one", "new", "two").Calls, use("read_file", "path", "/workspace/a/b.txt").Calls)}
		r.expect(
			turn{"in.txt", use("skill_search", "query", "hello"), func(p request) { r.holds(p.System, "You are Ada.", "- greet: Says hello.") }},
			turn{hears: "- greet:", says: use("skill_view", "skill", "greet")},
			turn{hears: "How to greet.", says: use("run_script", "skill", "greet", "script", "hello.sh", "args", []string{"world"})},
			turn{hears: "hello world", says: use("shell", "command", `cat in.txt "$SKILL_DIR/hello.sh"; exit 3`)},
			turn{hears: "givenecho hello $1 $WORD\n[the command exited with status 3]", says: use("write_file", "path", "a/b.txt", "content", "one")},
			turn{hears: "Wrote 3 bytes", says: both},
			turn{hears: "two", says: use("write_file", "path", "../out", "content", "x")},
			turn{hears: "Error: ", says: use("shell", "command", "seq 100000")},
			turn{hears: "the whole is in runs/results/", says: finish("Finished")},
		)
		job := r.run(api.Request{Task: "Try things", Files: map[string]string{"in.txt": "given"}}, api.Succeeded)
		if string(job.Result) != `"Finished"` || len(job.Artifacts) != 1 || r.file(job, "a/b.txt") != "two" {
			r.Errorf("the result is %s, and the artifacts %v", job.Result, job.Artifacts)
		}
		if u := job.Usage; u.Turns != 9 || u.Output != 9*modeltest.Output || u.Cached != 9*modeltest.Cached || job.Entries != 20 {
			r.Errorf("the usage is %+v, in %d entries", u, job.Entries)
		}
		r.holds(r.file(job, "runs/results/18.txt"), "\n50000\n")
	})
}

func TestMalformedRepliesGoBackToTheModel(t *testing.T) {
	eachProvider(t, func(r *rig) {
		r.expect(
			turn{says: use("no such.tool")},
			turn{hears: "there is no tool", says: reply{Calls: []modeltest.Call{{Tool: "shell", Args: `{"command": "ls`}}}},
			turn{hears: "Error: the arguments of shell", says: use("shell", "command", 7)},
			turn{hears: "do not fit its schema", says: reply{Calls: use("write_file", "path", "half", "content", "").Calls, CutShort: true}},
			turn{hears: "nothing in it was done", says: use("read_file", "path", "half")},
			turn{hears: "no such file", says: reply{}},
			turn{hears: "nothing in it was done", says: reply{Text: "```json\n" + `{"name": "shell", "arguments": {}}` + "\n```"}},
			turn{hears: "nothing in it was done", says: finish("Done")},
			turn{hears: "every call so far was refused", says: use("shell", "command", "test -e half")},
			turn{hears: "status 1", says: finish("There is no such file.")},
		)
		r.run(api.Request{Task: "Stumble"}, api.Succeeded)

		r.expect(slices.Repeat([]turn{{says: finish("It says ten days.")}}, 5)...)
		r.holds(r.run(api.Request{Task: "Guess", Files: map[string]string{"a.md": "One day"}}, api.Failed).Error.Message, "the inputs have not been looked at")

		r.expect(
			turn{says: use("skill_view", "skill", "a.md")},
			turn{hears: "read_file reads", says: use("skill_search", "query", "days")},
			turn{says: reply{Text: "<tool_response>\nNo skill matches.\n</tool_response>"}},
			turn{hears: "nothing in it was done", says: use("write_file", "path", "answer", "content", "Ten days")},
			turn{says: finish("Ten days.")},
			turn{hears: "have not been looked at", says: use("read_file", "path", "a.md")},
			turn{says: finish("One day.")},
		)
		r.run(api.Request{Task: "Look everywhere else", Files: map[string]string{"a.md": "One day"}}, api.Succeeded)

		r.expect(slices.Repeat([]turn{{says: use("shell", "command", "true")}}, 6)...)
		r.holds(r.run(api.Request{Task: "Go in circles"}, api.Failed).Error.Message, "got nowhere 5 times", "the same call of shell")

		a, b := use("skill_search", "query", "a"), use("skill_search", "query", "b")
		both := turn{says: reply{Calls: slices.Concat(a.Calls, b.Calls)}}
		r.expect(both, both, turn{says: a}, turn{says: b}, turn{says: a}, both)
		r.holds(r.run(api.Request{Task: "Go in wider circles"}, api.Failed).Error.Message, "got nowhere 5 times")
	})
}

func TestAJobSucceedsOnlyIfItsModelSaysSoAndGivesAResult(t *testing.T) {
	eachProvider(t, func(r *rig) {
		question, read := api.Request{Task: "How long?", Files: map[string]string{"a.md": "One day"}}, use("read_file", "path", "a.md")
		done := reply{Text: "The task is now done."}
		r.expect(turn{says: read}, turn{hears: "One day", says: done})
		r.expect(slices.Repeat([]turn{{hears: "does not end the job", says: done}}, 4)...)
		r.holds(r.run(question, api.Failed).Error.Message, "replied without calling a tool")

		r.expect(
			turn{says: reply{Calls: slices.Concat(read.Calls, finish("Ten days").Calls)}},
			turn{hears: "the only call of its turn", says: use("finish", "result", "One day")},
			turn{hears: "succeeded", says: finish(" ")},
			turn{hears: "the result is empty", says: use("finish", "result", "I cannot tell", "succeeded", false)},
		)
		job := r.run(question, api.Failed)
		r.holds(job.Error.Message, "gave up")

		r.expect(turn{hears: "try again", says: finish("One day")})
		r.holds(string(r.settle(call(r, api.RetryJob, api.JobID{ID: job.ID}).ID, api.Succeeded).Result), "One day")
	})
}

func TestOutagesAreWaitedOutAndRejectionsAreNot(t *testing.T) {
	t.Setenv("TEST_MODEL_KEY", "sk-private")
	r := start(t, "openai", func(s *node.ModelSettings) {
		profile := s.Profiles["test"]
		profile.KeyVariable = "TEST_MODEL_KEY"
		s.Profiles["test"] = profile
	})
	r.expect(
		turn{says: reply{Status: 429, Text: `{"error":{"message":"slow down"}}`}},
		turn{says: use("shell", "command", "env; cat /proc/*/environ")},
		turn{"JOB_ID", reply{Status: 401, Text: `{"error":{"message":"sk-private is wrong"}}`}, func(p request) {
			if p.Key != "sk-private" || strings.Contains(p.Body, "sk-private") {
				t.Errorf("the key is %q, and the sandbox saw %s", p.Key, p.Last())
			}
		}},
	)
	job := r.run(api.Request{Task: "Wait"}, api.Failed)
	if r.holds(job.Error.Message, "401 [the key] is wrong"); job.Attempt != 1 {
		t.Errorf("it took %d attempts", job.Attempt)
	}
	r.expect(turn{hears: "JOB_ID", says: finish("Done")})
	r.settle(call(r, api.RetryJob, api.JobID{ID: job.ID}).ID, api.Succeeded)
}

func TestPeopleSteerAnswerApproveAndRaise(t *testing.T) {
	t.Parallel()
	r := start(t, "anthropic")
	r.install(map[string]string{
		"bank/plugin.json": `{"name": "bank"}`, "bank/skills/count/SKILL.md": skill("count", "Counts."), "bank/tools/pay/pay.sh": "echo paid; cat",
		"bank/tools/pay/tool.yaml": "description: Pays.\nscript: pay.sh\nparameters: {type: object, properties: {sum: {type: number}}}\n",
	})
	id := api.NewID()
	r.expect(
		turn{"", use("skill_view", "skill", "count"), func(p request) {
			r.holds(p.System, "bank:count")
			must(r.Send(t.Context(), id, "Mind the fees"))
			call(r, api.SwitchSkill, library.SwitchSkill{Name: "count", To: "disable"})
		}},
		turn{"Mind the fees", use("ask_user", "question", "How much?"), func(p request) {
			if r.holds(p.Messages[2].Text, "Error: "); strings.Contains(p.System, "bank:count") {
				t.Error("the catalog still has the disabled skill")
			}
		}},
		turn{hears: "Fifty", says: use("bank_pay", "sum", 500)},
		turn{hears: "rejected: Too much", says: use("bank_pay", "sum", 60)},
		turn{hears: "paid\n" + `{"sum":50}`, says: finish("Paid")},
	)
	job := r.run(api.Request{ID: id, Task: "Pay", Policy: api.Policy{Budget: api.Budget{Turns: 4}}}, api.WaitingOnUser)
	r.holds(job.Question, "How much?")
	must(r.Send(t.Context(), id, "Fifty"))
	r.holds(string(r.settle(id, api.WaitingOnUser).Approval.Args), "500")
	call(r, api.ReviewJob, api.Review{ID: id, Text: "Too much"})
	r.settle(id, api.WaitingOnUser)
	call(r, api.ReviewJob, api.Review{ID: id, Approve: true, Args: json.RawMessage(`{"sum":50}`)})
	r.holds(r.settle(id, api.WaitingOnUser).Question, "its budget of 4 turns")
	call(r, api.RaiseBudget, api.Raise{ID: id, Budget: api.Budget{Turns: 5}})
	r.settle(id, api.Succeeded)
}

func TestALongConversationIsCompacted(t *testing.T) {
	eachProvider(t, func(r *rig) {
		long := use("write_file", "path", "notes", "content", strings.Repeat("word ", 4000))
		tooLong := reply{Status: 400, Text: `{"error":{"code":"context_length_exceeded","message":"prompt is too long"}}`}
		r.expect(
			turn{says: long},
			turn{says: use("read_file", "path", ".")},
			turn{hears: "replaced by your summary", says: reply{Text: "I wrote notes."}},
			turn{"I wrote notes.", use("shell", "command", "wc notes"), func(p request) {
				if r.holds(p.Last(), "The task"); len(p.Messages) != 1 {
					r.Errorf("%d messages are left", len(p.Messages))
				}
			}},
			turn{says: long},
			turn{says: use("read_file", "path", ".")},
			turn{hears: "replaced by your summary", says: reply{Text: "Let me look.", Calls: long.Calls}},
			turn{hears: "I wrote notes.\n\nYour latest calls:\n- shell", says: use("shell", "command", "true")},
			turn{says: tooLong},
			turn{hears: "I wrote notes.\n\nYour latest calls:\n- shell", says: tooLong},
		)
		r.holds(r.run(api.Request{Task: "The task"}, api.Failed).Error.Message, "do not fit the context")
	}, func(s *node.ModelSettings) {
		profile := s.Profiles["test"]
		profile.Context = 8000
		s.Profiles["test"] = profile
	})
}

func TestAMissingProfileOrKeyFailsAtOnce(t *testing.T) {
	t.Setenv("ANTHROPIC_API_KEY", "")
	t.Setenv("ANTHROPIC_BASE_URL", "")
	r := start(t, "openai")
	for model, want := range map[string]string{"fast": `no model profile "fast"`, "acme/m": `no model provider "acme"`, "anthropic/m": "has no ANTHROPIC_API_KEY"} {
		job := must(r.Submit(t.Context(), api.Request{Task: "Anything", Policy: api.Policy{Model: model}}))
		r.holds(r.settle(job.ID, api.Failed).Error.Message, want)
	}
	t.Setenv("OPENAI_BASE_URL", r.server.URL("openai"))
	r.expect(turn{"Anything", finish("Done"), func(p request) { r.holds(p.Body, `"model":"org/m"`) }})
	r.settle(must(r.Submit(t.Context(), api.Request{Task: "Anything", Policy: api.Policy{Model: "openai/org/m"}})).ID, api.Succeeded)
}

func TestASkillsToolIsReachedOnlyAsAToolAndAtTheJobsVersion(t *testing.T) {
	t.Parallel()
	r, id := start(t, "openai"), api.NewID()
	version := func(n string) {
		r.install(map[string]string{
			"bank/plugin.json": `{"name": "bank"}`, "bank/skills/till/SKILL.md": skill("till", "Pays."),
			"bank/skills/till/tools/pay/tool.yaml": "description: Pays.\nscript: run.sh\npermission: allow\n", "bank/skills/till/tools/pay/run.sh": "echo version " + n,
		})
	}
	version("1")
	r.expect(
		turn{says: use("skill_view", "skill", "till")},
		turn{"", use("run_script", "skill", "till", "script", "./tools/pay/run.sh"), func(request) { version("2") }},
		turn{hears: "belongs to a tool", says: use("bank_pay")},
		turn{"version 1", use("ask_user", "question", "Again?"), func(request) { must(r.Send(t.Context(), id, "Use euros")) }},
		turn{"Use euros", finish("Done"), func(p request) { r.holds(p.Messages[len(p.Messages)-2].Text, "Not asked") }},
	)
	r.run(api.Request{ID: id, Task: "Pay"}, api.Succeeded)
}

func TestAPluginsToolRunsOnlyAtTheVersionThatIsRecorded(t *testing.T) {
	t.Parallel()
	r := start(t, "openai")
	version := func(n string) string {
		r.install(map[string]string{
			"bank/plugin.json": `{"name": "bank"}`, "bank/tools/pay/tool.yaml": "description: Pays.\nscript: run.sh\n", "bank/tools/pay/run.sh": "echo version " + n,
		})
		return call(r, api.ListVersions, api.Named{Name: "bank"})[0].Digest
	}
	first := version("1")
	r.expect(turn{says: use("bank_pay")}, turn{hears: "has changed", says: use("bank_pay")}, turn{hears: "version 2", says: finish("Done")})
	id := r.run(api.Request{Task: "Pay"}, api.WaitingOnUser).ID
	second := version("2")
	for _, then := range []api.Status{api.WaitingOnUser, api.Succeeded} {
		call(r, api.ReviewJob, api.Review{ID: id, Approve: true})
		r.settle(id, then)
	}
	var recorded []api.ToolUse
	must(r.Client.Log().Replay(t.Context(), events.Head{}, must(r.Client.Log().End(t.Context())), func(f *events.Frame, _ events.Head) error {
		for _, e := range f.Events {
			if turn, ok := e.Data.(*api.TurnRecorded); ok {
				recorded = append(recorded, turn.Tools...)
			}
		}
		return nil
	}))
	if want := []api.ToolUse{{Name: "bank:pay", Digest: first}, {Name: "bank:pay", Digest: second}}; !slices.Equal(recorded, want) {
		t.Errorf("the log has %v, want %v", recorded, want)
	}
}
