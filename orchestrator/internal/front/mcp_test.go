package front_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/front/tools"
	"github.com/kraal/kraal/orchestrator/worker"
)

// local returns the tools as `kraal mcp` serves them, over a pipe.
func (h holder) local(dir, data string) *mcp.ClientSession {
	client := h.client()
	near, far := mcp.NewInMemoryTransports()
	must(tools.NewServer("test", must(tools.NewProject(client, dir, data))(h.t), client.Invoke).Connect(h.t.Context(), far, nil))(h.t)
	return must(connectMCP(h.t, near))(h.t)
}

// created returns the id of a new job as the start of a tool's arguments.
func created(t testing.TB, session *mcp.ClientSession, arguments string) string {
	t.Helper()
	return fmt.Sprintf(`{"id":%q`, parse[struct{ ID string }](t, tool(t, session, "create_background_job", arguments)).ID)
}

func TestTools(t *testing.T) {
	t.Parallel()
	k := start(t)
	must(load.AddPath(t.Context(), k.Library(), "../../../examples/skills/csv-tools", load.Options{}))(t)
	stranger := must(hold(t, k, api.Agent, "stranger").mcp())(t)
	for _, session := range []*mcp.ClientSession{must(hold(t, k, api.Agent, "far").mcp())(t), hold(t, k, api.Agent, "near").local(t.TempDir(), k.Config.Data)} {
		contains(t, tool(t, session, "skill_list", `{}`), "- csv-tools: ")
		contains(t, tool(t, session, "skill_search", `{"query":"csv"}`), "- csv-tools: ")
		contains(t, tool(t, session, "skill_view", `{"name":"csv-tools"}`), "scripts/profile.py")

		text := strings.Repeat("中文", 7000) // no page ends between two of these
		job := created(t, session, fmt.Sprintf(`{"files":{"in":%q},"steps":[{"ask":"Go on?"},{"run":"cp in out; echo copied"}]}`, text))
		contains(t, tool(t, session, "wait_for_background_job", job+"}"), `"question":"Go on?"`)
		tool(t, session, "send_message_to_background_job", job+`,"message":"yes"}`)
		contains(t, tool(t, session, "wait_for_background_job", job+"}"), `"result":"copied\n","artifacts":[{"path":"out","size":42000}]`)
		want(t, "notices", len(parse[struct{ Jobs []any }](t, tool(t, session, "read_inbox", `{}`)).Jobs), 2)

		read, more := "", regexp.MustCompile(`\n\[\d+ more bytes: call again with offset (\d+)\]$`)
		for next := []string{"", "0"}; next != nil; {
			page := tool(t, session, "read_artifact", job+`,"path":"out","offset":`+next[1]+"}")
			next, read = more.FindStringSubmatch(page), read+more.ReplaceAllString(page, "")
		}
		want(t, "the pages add up", read == text, true)

		again := `{"id":"` + parse[struct{ ID string }](t, tool(t, session, "respawn_background_job", job+`,"steps":[{"run":"sleep 100"}]}`)).ID + `"`
		contains(t, tool(t, session, "wait_for_background_job", again+`,"seconds":-1}`), "it goes on without you")
		contains(t, tool(t, session, "stop_background_job", again+"}"), `"status":"stopped"`)
		want(t, "jobs", len(parse[struct{ Jobs []any }](t, tool(t, session, "list_background_jobs", `{}`)).Jobs), 2)

		for name, rest := range map[string]string{
			"show_background_job_details": "}", "wait_for_background_job": "}", "stop_background_job": "}", "respawn_background_job": "}",
			"send_message_to_background_job": `,"message":"hi"}`, "read_artifact": `,"path":"out"}`,
		} {
			contains(t, tool(t, stranger, name, job+rest), "refused: there is no job")
		}
	}
	contains(t, tool(t, stranger, "create_background_job", `{"inputs":["go.mod"],"steps":[{"run":"true"}]}`), "cannot read your files")
}

func TestLongResultIsPaged(t *testing.T) {
	t.Parallel()
	session, text := must(hold(t, start(t), api.Agent, "analyst").mcp())(t), strings.Repeat("中文", 7000)
	job := created(t, session, fmt.Sprintf(`{"files":{"in":%q},"steps":[{"run":"cat in"}]}`, text))
	reply, read := tool(t, session, "wait_for_background_job", job+"}"), ""
	contains(t, reply, "call show_background_job_details")
	for more := regexp.MustCompile(`\n\[\d+ more bytes: call again with offset (\d+)\]$`); ; {
		page := parse[struct{ Result string }](t, reply).Result
		read += more.ReplaceAllString(page, "")
		next := more.FindStringSubmatch(page)
		if next == nil {
			break
		}
		reply = tool(t, session, "show_background_job_details", job+`,"offset":`+next[1]+"}")
	}
	want(t, "the pages add up", read == text, true)
	contains(t, tool(t, session, "read_artifact", job+`,"path":"absent"}`), "show_background_job_details")
}

func TestAgentCannotApproveItsOwnCall(t *testing.T) {
	t.Parallel()
	k := start(t)
	k.Work(worker.Config{}, func(w *worker.Worker) {
		worker.Handle(w, "pay", func(ctx context.Context, job *worker.Job, _ api.None) (int, error) {
			return worker.Approve(ctx, job, "transfer", 100)
		})
	})
	h := hold(t, k, api.Agent, "analyst")
	session, job := must(h.mcp())(t), fmt.Sprintf(`{"id":%q`, must(h.client().Submit(t.Context(), api.Request{Kind: "pay"}))(t).ID)
	contains(t, tool(t, session, "wait_for_background_job", job+"}"), "a person must approve")
	tool(t, session, "send_message_to_background_job", job+`,"message":"yes"}`)
	contains(t, tool(t, session, "wait_for_background_job", job+"}"), "a person must approve")
}

func TestToolsKeepToTheProject(t *testing.T) {
	t.Parallel()
	k, home := start(t), t.TempDir()
	dir := filepath.Join(home, "project")
	for _, name := range []string{"private", "project/in/a.txt", "project/data/keys/admin.creds", "project/.git/config", "project/leaky/b.txt"} {
		want(t, "mkdir", os.MkdirAll(filepath.Dir(filepath.Join(home, name)), 0o700), nil)
		want(t, "write", os.WriteFile(filepath.Join(home, name), []byte(name), 0o600), nil)
	}
	for name, target := range map[string]string{"up": "..", "git": ".git", "leaky/link": "../../private"} {
		want(t, "link", os.Symlink(target, filepath.Join(dir, name)), nil)
	}
	session := hold(t, k, api.Agent, "analyst").local(dir, filepath.Join(dir, "data"))
	for _, input := range []string{"../private", filepath.Join(home, "private"), "up/private", "up", "leaky", "data/keys/admin.creds", ".", ""} {
		contains(t, tool(t, session, "create_background_job", fmt.Sprintf(`{"inputs":[%q],"steps":[{"run":"true"}]}`, input)), "refused: ")
	}

	job := created(t, session, `{"inputs":["in"],"steps":[{"run":"true"}]}`)
	tool(t, session, "wait_for_background_job", job+"}")
	save := func(to string, overwrite bool) string {
		return tool(t, session, "save_artifact", fmt.Sprintf(`%s,"path":"in/a.txt","to":%q,"overwrite":%t}`, job, to, overwrite))
	}
	for _, to := range []string{"../private", "up/private", "up/new/file", ".git/config", "git/config", "data/kraal.yaml", "in", "leaky/link"} {
		contains(t, save(to, true), "refused: ")
	}
	contains(t, save("leaky/b.txt", false), "exists")
	for _, to := range []string{"leaky/b.txt", "new/folder/c.txt"} {
		contains(t, save(to, true), `"size":16`)
		want(t, to, string(must(os.ReadFile(filepath.Join(dir, to)))(t)), "project/in/a.txt")
	}
	want(t, "the replaced file's mode", must(os.Stat(filepath.Join(dir, "leaky/b.txt")))(t).Mode().Perm(), 0o600)
	want(t, "the file outside", string(must(os.ReadFile(filepath.Join(home, "private")))(t)), "private")
}
