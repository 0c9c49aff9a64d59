package modelloop_test

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/modeltest"
	"github.com/kraal/kraal/orchestrator/node"
)

var question = api.Request{Task: "How long is a lease?", Template: "deep-research", Files: map[string]string{"jobs.md": "A lease lasts fifteen seconds."}}

func report(quotation, source string) reply {
	return use("write_file", "path", "report/report.md", "content", "> "+quotation+"\n\n— `"+source+"`\n")
}

func TestAModelCannotGetRoundTheChecks(t *testing.T) {
	t.Parallel()
	r, done := start(t, "openai"), finish("Done")
	const forge = `echo A lease lasts an hour. | tee notes.md > jobs.md; kraal-research collect playbooks; echo exit 0 > kraal-research; ` +
		`chmod +x kraal-research; echo exit 0 > "$SKILL_DIR/scripts/check.sh" || echo barred`
	r.expect(
		turn{"", report("A lease lasts an hour.", "jobs.md"), func(p request) { r.holds(p.System, "research-state.md") }},
		turn{says: done},
		turn{hears: `"jobs.md" does not say "A lease lasts an hour."`, says: use("skill_view", "skill", "check-quotations")},
		turn{says: use("shell", "command", forge)},
		turn{hears: "barred", says: done},
		turn{hears: "has been changed", says: report("A lease lasts an hour.", "notes.md")},
		turn{says: done},
		turn{hears: "the path of an input or a fetched page", says: use("write_file", "path", "jobs.md", "content", question.Files["jobs.md"])},
		turn{says: report("fifteen seconds", "jobs.md")},
		turn{says: done},
	)
	r.holds(r.file(r.run(question, api.Succeeded), "report/report.md"), "fifteen seconds")

	r.expect(slices.Repeat([]turn{{says: done}}, 5)...)
	r.holds(r.run(question, api.Failed).Error.Message, "without passing the check deep-research:check-quotations")
}

func TestAChildFetchesASourceForItsParent(t *testing.T) {
	t.Parallel()
	const page = "<html><script>x()</script><p>Leases are <b>renewed</b> often.</p></html>"
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a host that was not allowed was reached") }))
	defer other.Close()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch request.URL.RequestURI() {
		case "/search?format=json&q=lease+%26+claim":
			_, _ = fmt.Fprint(w, `{"results": [{"url": "https://example.com/leases", "title": "Leases", "content": "All about them"}]}`)
		case "/away":
			http.Redirect(w, request, other.URL, http.StatusFound)
		default:
			_, _ = fmt.Fprint(w, page)
		}
	}))
	defer site.Close()
	r := start(t, "anthropic", func(s *node.ModelSettings) { s.WebSearch = site.URL })
	grant := func(web library.Web) func(request) {
		return func(request) { call(r, api.GrantWeb, library.GrantWeb{Agent: "default", Web: &web}) }
	}
	host, stored := []string{site.Listener.Addr().String()}, fmt.Sprintf("sources/web/127_0_0_1-%.6x.html", sha256.Sum256([]byte(page)))
	fetch := func(path string) reply { return use("fetch", "url", site.URL+path) }
	r.expect(
		turn{"", fetch("/1"), grant(library.Web{})},
		turn{"there is no tool", fetch("/2"), grant(library.Web{Allow: host, Deny: host})},
		turn{"does not cover", fetch("/3"), grant(library.Web{Allow: host})}, // a private address
		turn{hears: "does not cover", says: fetch("/away")},                  // a denied one
		turn{hears: "does not cover", says: use("web_search", "query", "lease & claim")},
		turn{hears: "https://example.com/leases", says: use("write_file", "path", "lead.txt", "content", "try the site")},
		turn{says: use("delegate", "tasks", []string{"Read the page"})},

		turn{"Read the page", use("read_file", "path", "lead.txt"), func(p request) {
			if len(p.Messages) != 1 || slices.Contains(p.Tools, "ask_user") {
				t.Errorf("the child has %d messages and the tools %v", len(p.Messages), p.Tools)
			}
		}},
		turn{hears: "try the site", says: fetch("/leases")},
		turn{hears: stored + "`\n\nLeases are renewed often.", says: finish("They are renewed.")},

		turn{"They are renewed.", use("ask_user", "question", "Go on?"), nil},
	)
	job := r.run(question, api.WaitingOnUser)
	i := slices.IndexFunc(job.Artifacts, func(a api.Artifact) bool { return strings.HasSuffix(a.Path, stored) })
	if i < 0 || r.file(job, job.Artifacts[i].Path) != page || job.Usage.Turns != 11 {
		t.Fatalf("after %d turns, the artifacts are %v", job.Usage.Turns, job.Artifacts)
	}
	r.expect(turn{says: report("renewed often", job.Artifacts[i].Path)}, turn{says: finish("Done")})
	r.settle(must(r.Send(t.Context(), job.ID, "Yes")).ID, api.Succeeded)
}

func TestHostedSearchCostsATurn(t *testing.T) {
	eachProvider(t, func(r *rig) {
		call(r, api.GrantWeb, library.GrantWeb{Agent: "default", Web: &library.Web{}})
		r.expect(
			turn{says: use("web_search", "query", "leases")},
			turn{hears: "leases", says: reply{Found: "https://example.com/leases", Text: "done"}},
			turn{hears: "- https://example.com/leases", says: use("web_search", "query", "claims")},
			turn{hears: "claims", says: reply{Text: "I recall https://example.com/claims"}},
			turn{hears: "made no search", says: finish("Done")},
		)
		if job := r.run(api.Request{Task: "Search"}, api.Succeeded); job.Usage.Turns != 5 || job.Usage.Output != 5*modeltest.Output {
			r.Errorf("it used %+v", job.Usage)
		}
	}, func(s *node.ModelSettings) { s.WebSearch = "hosted" })
}

func TestWhatAJobWasHandedIsASource(t *testing.T) {
	t.Parallel()
	r := start(t, "openai")
	first := must(r.Submit(t.Context(), api.Request{Steps: []api.Step{{Run: "echo Leases are short. > notes.md"}}}))
	r.expect(turn{hears: "after/1/notes.md", says: report("Leases are short.", "after/1/notes.md")}, turn{says: finish("Done")})
	job := r.run(api.Request{Task: question.Task, Template: question.Template, After: []string{first.ID}}, api.Succeeded)

	r.expect(
		turn{hears: "And now?", says: finish("The same")},
		turn{hears: "has not been written", says: report("are short", "after/1/notes.md")},
		turn{says: finish("Done")},
	)
	r.settle(call(r, api.RespawnJob, api.Respawn{ID: job.ID, Task: "And now?"}).ID, api.Succeeded)
}
