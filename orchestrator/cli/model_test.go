package cli_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/modeltest"
)

// researcher takes 100 turns. Its replies depend only on the conversation, and
// its commands append, so a lost or repeated one changes the report.
func researcher(r modeltest.Request) (turn int, reply modeltest.Reply) {
	for _, message := range r.Messages {
		if message.Role == "assistant" {
			turn++
		}
	}
	switch turn++; {
	case turn < 97:
		return turn, modeltest.Use("shell", "command", fmt.Sprintf("echo Finding %d. >> report/report.md", turn))
	case turn == 97:
		return turn, modeltest.Use("shell", "command", "printf '\\n> A lease lasts an hour.\\n\\n— `jobs.md`\\n' >> report/report.md")
	case strings.Contains(r.Last(), "does not say"):
		return turn, modeltest.Use("edit_file", "path", "report/report.md", "old", "an hour", "new", "fifteen seconds")
	}
	return turn, modeltest.Finish("Fifteen seconds.")
}

func TestResearchSurvivesKillsAtRandomPoints(t *testing.T) {
	for _, provider := range []string{"openai", "anthropic"} {
		t.Run(provider, func(t *testing.T) {
			u := newUser(t)
			var (
				mu       sync.Mutex
				latest   int
				recorded int // as of the last restart
				asked    = make(chan int, 1000)
			)
			model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
				turn, reply := researcher(r)
				mu.Lock()
				defer mu.Unlock()
				// A turn is recorded before the next is asked for, so only the latest may come twice.
				if turn < latest || turn <= recorded {
					t.Errorf("turn %d was asked for again, after turn %d and with %d recorded", turn, latest, recorded)
				}
				latest = turn
				asked <- turn
				return reply
			})
			u.write("data/kraal.yaml", fmt.Sprintf("models: {test: {provider: %s, model: m, url: %q}}\n", provider, model.URL(provider)))
			u.write("jobs.md", "A lease lasts fifteen seconds.")
			server := u.start("nats://", "serve", "--json")
			id := u.job("job", "submit", "--model", "test", "--template", "deep-research", "--input", "jobs.md", "How long is a lease?").ID
			for at := 1 + rand.N(15); at < 100; at += 1 + rand.N(25) {
				for turn := 0; turn < at; {
					select {
					case turn = <-asked:
					case <-time.After(time.Minute):
						t.Fatalf("the job is stuck before turn %d:\n%s", at, u.run("job", "show", id))
					}
				}
				time.Sleep(rand.N(15 * time.Millisecond)) // to land anywhere in a turn
				t.Log("killing the server about turn", at)
				_, _ = server.Process.Kill(), server.Wait()
				server = u.start("nats://", "serve", "--json")
				turns := u.job("job", "show", id).Usage.Turns
				mu.Lock()
				recorded = turns
				mu.Unlock()
			}

			job := u.job("job", "wait", id)
			u.run("job", "checkout", id, "out")
			got, err := os.ReadFile(filepath.Join(u.dir, "out/report/report.md"))
			u.check(err)
			var want strings.Builder
			for turn := range 96 {
				fmt.Fprintf(&want, "Finding %d.\n", turn+1)
			}
			want.WriteString("\n> A lease lasts fifteen seconds.\n\n— `jobs.md`\n")
			if string(got) != want.String() || job.Usage.Turns != 100 || job.Attempt != 1 {
				t.Errorf("after %d turns and %d attempts, the report is:\n%s", job.Usage.Turns, job.Attempt, got)
			}
			lines := strings.Split(strings.TrimSpace(u.run("job", "logs", "--json", id)), "\n")
			var last api.Entry
			u.check(json.Unmarshal([]byte(lines[len(lines)-1]), &last))
			if len(lines) != 203 || last.Kind != api.CheckEntry || last.Failed || !strings.Contains(u.run("job", "show", id), "100 turns") {
				t.Errorf("the trajectory has %d entries, and ends in %+v", len(lines), last)
			}
			u.run("audit", "verify")
		})
	}
}

func TestAModelFromTheEnvironment(t *testing.T) {
	u := newUser(t)
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Messages) == 1 {
			return modeltest.Use("write_file", "path", "note.txt", "content", strings.Join(r.Tools, " "))
		}
		return modeltest.Finish("All done")
	})
	want := func(status int, text string, args ...string) {
		t.Helper()
		cmd := u.command(args...)
		cmd.Stderr, cmd.Env = nil, append(os.Environ(), "OPENAI_BASE_URL="+model.URL("openai"), "OPENAI_API_KEY=")
		if out, _ := cmd.CombinedOutput(); cmd.ProcessState.ExitCode() != status || !strings.Contains(string(out), text) {
			t.Fatalf("kraal %q exited with %d, and did not print %q:\n%s", args, cmd.ProcessState.ExitCode(), text, out)
		}
	}
	u.run("agent", "set", "--model", "openai/m") // starts a server that lacks the variables
	want(0, "every public host, but not example.com", "agent", "grant", "--web", "--deny", "example.com")
	want(0, "All done", "run", "Write a note")
	if note, _ := os.ReadFile(filepath.Join(u.dir, "note.txt")); !strings.Contains(string(note), "fetch") {
		t.Errorf("the model had the tools %q", note)
	}

	id := strings.Fields(u.run("job", "list"))[5] // after the headings
	want(0, "calls write_file", "job", "logs", id)
	want(0, "daily cap  3 turns", "agent", "set", "--daily-turns", "3")
	want(3, "daily cap of 3 turns", "run", "Again")
	id = strings.Fields(u.run("job", "list"))[5]
	want(1, "daily cap of 3 turns", "job", "raise", id)
	u.run("agent", "set", "--daily-turns", "0")
	want(0, id, "job", "raise", id, "--max-turns", "7")
	want(0, "succeeded", "job", "wait", id)
	want(0, "budget     7 turns", "job", "show", id)
	want(0, "nothing to reflect on", "lesson", "dream")
}

func TestAVerdictCanNameTheCallThatItIsFor(t *testing.T) {
	u := newUser(t)
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply { return modeltest.Use("bank_pay", "sum", len(r.Messages)) })
	u.write("data/kraal.yaml", fmt.Sprintf("models: {test: {provider: openai, model: m, url: %q}}\n", model.URL("openai")))
	u.write("bank/plugin.json", `{"name": "bank"}`)
	u.write("bank/tools/pay/tool.yaml", "description: Pays.\nscript: pay.sh\n")
	u.write("bank/tools/pay/pay.sh", "echo paid")
	u.run("library", "add", "bank")
	id := api.ShortID(u.job("job", "submit", "--model", "test", "Pay").ID)
	hinted := func() []string {
		out, _ := u.command("job", "wait", id).Output()
		_, hint, _ := strings.Cut(string(out), "`kraal ")
		hint, _, _ = strings.Cut(hint, "`")
		return strings.Fields(hint)
	}
	first := hinted()
	if out := u.run(first...); !strings.Contains(out, `approved the call of bank:pay with {"sum":1}`) {
		t.Errorf("kraal %q printed %q", first, out)
	}
	hinted()
	if out, _ := u.command(append(first, "--json")...).Output(); !strings.Contains(string(out), "has moved on") {
		t.Errorf("approving the first call again gave %s", out)
	}
	if out := u.run("job", "reject", id, "Enough"); !strings.Contains(out, `rejected the call of bank:pay with {"sum":3}`) {
		t.Errorf("kraal job reject printed %q", out)
	}
}
