package console_test

import (
	"bytes"
	"fmt"
	"html"
	"io"
	"log/slog"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/console"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

const (
	ok        = http.StatusOK
	signedOut = http.StatusUnauthorized
	forbidden = http.StatusForbidden
)

// localLink serves a console as `kraal console` does for a server that has none.
func localLink(t *testing.T, client *orchestrator.Client) string {
	door, routes := &console.Local{Client: client}, http.NewServeMux()
	console.Mount(routes, door, slog.New(slog.NewTextHandler(t.Output(), nil)))
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return door.Link(server.URL).URL
}

// eachDoor runs a test on a node's own console, and on a command's.
func eachDoor(t *testing.T, test func(t *testing.T, link func(*orchestrator.Client) string)) {
	t.Run("hosted", func(t *testing.T) { test(t, linkFor) })
	t.Run("local", func(t *testing.T) { test(t, func(client *orchestrator.Client) string { return localLink(t, client) }) })
}

func TestEachRoleSeesWhatItMayDo(t *testing.T) {
	t.Parallel()
	r := start(t)
	pages := r.furnish()
	auditorClient, _ := r.as(api.Auditor, "compliance")
	agentClient, _ := r.as(api.Agent, "analyst")
	postForm := regexp.MustCompile(`method="post" action="/console/([^"]*)"`)
	eachDoor(t, func(t *testing.T, link func(*orchestrator.Client) string) {
		admin, auditor, agent := signIn(t, link(r.Client)), signIn(t, link(auditorClient)), signIn(t, link(agentClient))
		head := call(r, api.ShowHead, api.None{})
		for name, page := range pages {
			for _, form := range postForm.FindAllStringSubmatch(admin.get(ok, page[0], page[1]), -1) {
				if action := html.UnescapeString(form[1]); action != "signout" {
					auditor.post(forbidden, action, "value=x")
				}
			}
			if name != "new-job" {
				auditor.get(ok, page[0], page[1], `!name="to"`, `!name="verdict"`, "!popovertarget", "!New job", "!Stop<")
			}
		}
		if now := call(r, api.ShowHead, api.None{}); now.Events != head.Events {
			t.Errorf("looking, and an auditor's forms, made %d events", now.Events-head.Events)
		}

		agent.get(ok, "jobs", "Quarterly sales report", "!Refund", "!/console/audit", "!Throughput")
		for _, name := range []string{"job", "output", "workspace", "diff", "csv", "skills"} {
			agent.get(ok, pages[name][0], pages[name][1], "!Timeline", `!name="to"`)
		}
		agent.get(ok, "library/skills/csv-tools", "two header rows", "!Retire")
		for _, name := range []string{"timeline", "events", "state", "impact", "verify", "workers", "extensions"} {
			agent.get(forbidden, pages[name][0])
		}
		for _, part := range []string{"", "/raw?path=x", "/output.txt?step=1", "/workspace"} {
			agent.get(http.StatusNotFound, pages["job-failed"][0]+part)
		}
		agent.get(forbidden, "audit/bundle?id="+strings.TrimPrefix(pages["job"][0], "jobs/"))
		agent.post(forbidden, "library/skills/slides/switch", "to=disable")
	})
}

func TestSigningInAndOut(t *testing.T) {
	t.Parallel()
	r := start(t)
	eachDoor(t, func(t *testing.T, link func(*orchestrator.Client) string) {
		client, _ := r.as(api.Admin, "kim")
		once := link(client)
		other := stranger(t, once)
		other.get(signedOut, "jobs", "kraal console")
		other.get(signedOut, "signin?ticket=guess")
		u := signIn(t, once)
		other.get(signedOut, strings.TrimPrefix(once, u.base), "has been used")
		u.get(ok, strings.TrimPrefix(once, u.base), "kim")

		for header, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"} {
			request := u.form("jobs", "mode=command&run=true")
			request.Header.Set(header, value)
			u.expect(forbidden, request, "another site")
		}
		request := u.request(http.MethodGet, "jobs", nil)
		request.Host = "rebound.example"
		u.expect(forbidden, request, "console_url")
		u.get(ok, "jobs", "No jobs yet")

		address := u.request(http.MethodGet, "", nil).URL
		other.client.Jar.SetCookies(address, u.client.Jar.Cookies(address))
		other.get(ok, "jobs")
		u.post(signedOut, "signout", "")
		other.get(signedOut, "jobs")
	})
}

func TestASessionOutlivesItsServerButNotItsToken(t *testing.T) {
	t.Parallel()
	r := start(t)
	client, token := r.as(api.Auditor, "compliance")
	u, unopened := signIn(t, linkFor(client)), linkFor(client)
	r.Restart(func() { r.Config.Settings.HTTP = strings.TrimPrefix(r.Node.HTTP(), "http://") })
	u.get(ok, "jobs")
	call(r, api.RevokeToken, api.TokenRevoked{ID: token.ID})
	u.get(signedOut, "jobs")
	u.get(signedOut, strings.TrimPrefix(unopened, u.base))
}

// A revoked token's connection can still ask for a link until it is closed. To the
// service, that is the same as a call with another token of the name.
func TestNoLinkIsMadeJustAfterARevocation(t *testing.T) {
	t.Parallel()
	r := start(t)
	_, token := r.as(api.Admin, "kim")
	namesake, _ := r.as(api.Admin, "kim")
	call(r, api.RevokeToken, api.TokenRevoked{ID: token.ID})
	if link, err := orchestrator.Call(r.Context(), namesake, api.MakeLink, api.None{}); err == nil || !strings.Contains(err.Error(), "just been revoked") {
		t.Errorf("the link is %q, with %v", link.URL, err)
	}
	signIn(t, linkFor(r.Client))
}

func TestBehindAProxyWithTLSTheCookieIsSecure(t *testing.T) {
	t.Parallel()
	const proxy = "https://kraal.example.com"
	k := nodetest.Start(t, node.Settings{HTTP: "127.0.0.1:0", ConsoleURL: proxy})
	for host, secure := range map[string]bool{"kraal.example.com": true, "localhost": false} {
		request := must(http.NewRequest(http.MethodGet, strings.Replace(linkFor(k.Client), proxy, k.Node.HTTP(), 1), nil))
		request.Host = host
		response, err := http.DefaultTransport.RoundTrip(request)
		must(0, err)
		if cookies := response.Cookies(); len(cookies) != 1 || cookies[0].Secure != secure || !cookies[0].HttpOnly {
			t.Errorf("%s set the cookies %v", host, cookies)
		}
		must(0, response.Body.Close())
	}
}

func TestChartsLeaveOutWhatIsKnownOnlyInPart(t *testing.T) {
	t.Parallel()
	r := start(t)
	idle := slices.Repeat([]api.Request{{Kind: "idle"}}, 600)
	oldest := must(r.SubmitBatch(r.Context(), idle))[0]
	newer := must(r.SubmitBatch(r.Context(), idle))
	must(r.Stop(r.Context(), oldest.ID))
	must(r.Stop(r.Context(), newer[0].ID))
	r.Restart(nil)
	u := signIn(t, linkFor(r.Client))
	u.get(ok, "jobs", "<b>1,198</b> <small>unfinished", "<b>0</b> <small>ended since ")
	must(r.Stop(r.Context(), newer[1].ID))
	u.get(ok, "jobs", "<b>1</b> <small>ended since ")
}

func (u *user) upload(status int, path, field, name, content string, fields map[string]string, parts ...string) {
	u.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	for name, value := range fields {
		must(0, form.WriteField(name, value))
	}
	must(io.WriteString(must(form.CreateFormFile(field, name)), content))
	must(0, form.Close())
	request := u.request(http.MethodPost, path, &body)
	request.Header.Set("Content-Type", form.FormDataContentType())
	u.expect(status, request, parts...)
}

func (r *rig) newest() api.Job {
	return must(r.Wait(r.Context(), call(r, api.ListJobs, api.ListRequest{Limit: 1})[0].ID))
}

func TestControllingJobs(t *testing.T) {
	t.Parallel()
	r := start(t)
	client, _ := r.as(api.Agent, "analyst")
	eachDoor(t, func(t *testing.T, link func(*orchestrator.Client) string) {
		u := signIn(t, link(client))
		u.upload(ok, "jobs", "inputs", "in.bin", "\xff\x00\r\n", map[string]string{"mode": "file", "yaml": "steps:\r\n- run: cp in.bin out.html\r\n- ask: More?\r\n"})
		job := r.newest()
		at := "jobs/" + job.ID
		body, header := u.expect(ok, u.request(http.MethodGet, at+"/raw?path=out.html&inline=1", nil))
		if body != "\xff\x00\r\n" || header.Get("Content-Type") != "application/octet-stream" ||
			!strings.HasPrefix(header.Get("Content-Disposition"), "attachment") || !strings.HasPrefix(header.Get("Content-Security-Policy"), "sandbox") {
			t.Errorf("the file came as %q, with %v", body, header)
		}
		u.post(ok, at+"/stop", "reason=enough")
		u.get(ok, at, "Stopped", "Retry")
		u.post(ok, at+"/respawn", "run=wc -c < out.html")
		if next := r.newest(); next.Origin != job.ID || string(next.Result) != `"4\n"` {
			t.Errorf("the respawned job has %s", next.Result)
		}
		u.post(ok, at+"/fork", fmt.Sprint("at=", job.Steps[0].Seq))
		if fork := r.newest(); fork.Origin != job.ID || fork.Question != "More?" {
			t.Errorf("the fork %s", fork.Status.Phrase())
		}
		u.post(http.StatusBadRequest, "jobs", "mode=file&yaml=inputs: [sales.csv]", "attach the files")
		u.post(http.StatusBadRequest, "jobs", "mode=command", "nothing to run")
	})
}

func TestLongOutputComesAWindowAtATime(t *testing.T) {
	t.Parallel()
	r := start(t)
	u := signIn(t, linkFor(r.Client))
	at := "jobs/" + r.run(api.Request{Steps: commands(`seq 100000; printf '\033[31mred\033[0m'`)}).ID
	u.get(ok, at+"/output?step=1", "\n100000\nred</pre>", "!\n50000\n", "Earlier", "!Later")
	u.get(ok, at+"/output?step=1&from=0", "<pre>1\n2\n", "!\n50000\n", "from=65536")
	if whole := u.get(ok, at+"/output.txt?step=1"); strings.Count(whole, "\n") != 100_000 || !strings.HasSuffix(whole, "red\x1b[0m") {
		t.Errorf("the download has %d bytes", len(whole))
	}
}

func TestAVerdictIsOnlyForTheCallThatWasShown(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.install(bank)
	u, job := signIn(t, linkFor(r.Client)), r.refund()
	action := regexp.MustCompile(`jobs/[^"]*/review\?call=\w+`).FindString(u.get(ok, "approvals"))
	u.post(http.StatusConflict, action+"0", "verdict=approve", "moved on")
	u.post(http.StatusBadRequest, action, "verdict=approve&arg0=Ada&arg1=lots", "must be a number")
	if _, err := orchestrator.Call(r.Context(), r.Client, api.ReviewJob, api.Review{ID: job.ID, Version: job.Version - 1, Approve: true}); err == nil {
		t.Fatal("a verdict for an earlier version was taken")
	}
	u.post(ok, action, "verdict=reject&reason=Too much")
	must(r.Wait(r.Context(), job.ID))
	u.get(ok, "jobs/"+job.ID+"/trajectory", "rejected: Too much")
}

func TestAnAnswerIsOnlyForTheQuestionThatWasShown(t *testing.T) {
	t.Parallel()
	r := start(t)
	u, job := signIn(t, linkFor(r.Client)), r.run(api.Request{Steps: []api.Step{{Ask: "Keep a copy?"}, {Ask: "Delete it all?"}}})
	action := regexp.MustCompile(`jobs/[^"]*/send\?version=\d+`).FindString(u.get(ok, "approvals"))
	u.post(ok, action, "text=yes")
	u.post(http.StatusConflict, action, "text=yes", "moved on")
	if job = must(r.Wait(r.Context(), job.ID)); job.Question != "Delete it all?" {
		t.Errorf("the job %s", job.Status.Phrase())
	}
}

func TestCuratingTheLibrary(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.install(bank)
	u := signIn(t, linkFor(r.Client))
	u.upload(ok, "library/upload", "package", "SKILL.md", skill("notes", "Takes notes."), nil, "Installed")
	u.upload(ok, "library/upload", "package", "v2.md", skill("notes", "Takes better notes."), nil, "!Installed", "replace")
	u.upload(ok, "library/upload", "package", "v2.md", skill("notes", "Takes better notes."), map[string]string{"replace": "yes"}, "Installed")
	u.upload(http.StatusBadRequest, "library/upload", "package", "notes.zip", "not a zip", nil)
	u.get(ok, "library/skills?q=BETTER+takes", "skill-notes", "!reconcile")

	// A skill's own switch shows even while its plugin decides.
	call(r, api.SwitchSkill, library.SwitchSkill{Agent: "analyst", Name: "reconcile", To: library.Enable})
	u.post(ok, "library/plugins/bank/switch", "to=disable")
	u.get(ok, "library/skills?agent=analyst&state=off", "Off because its plugin bank", `value="enable" aria-pressed="true"`, "!skill-notes")

	u.post(ok, "library/extensions/webhook/switch", "to=enable")
	u.post(ok, "library/extensions/webhook/set", "key=secret&value=whsec_c2l4dGVlbiBieXRlcyBvciBtb3JlIG9mIGl0")
	u.get(ok, "library/extensions", "Restart to apply", "set, and never shown", "!c2l4dGVlb")
}

func TestPagingAndAuditing(t *testing.T) {
	t.Parallel()
	r := start(t)
	requests := make([]api.Request, 120)
	for i := range requests {
		requests[i] = api.Request{Kind: "idle", Agent: []string{"odd", "even"}[i%2], Title: fmt.Sprintf("number %d.", i)}
	}
	first := must(r.SubmitBatch(r.Context(), requests))[0].ID
	must(r.Stop(r.Context(), first))
	r.Restart(nil)
	u := signIn(t, linkFor(r.Client))
	older := func(page string) string {
		return html.UnescapeString(regexp.MustCompile(`href="([^"]*)">Older`).FindStringSubmatch(page)[1])
	}
	page := u.get(ok, "jobs?agent=odd&status=queued", "number 118.", "number 20.", "!number 18.", "!number 119.", "<b>119</b> <small>unfinished", "<b>1</b> <small>ended in 60 min")
	u.get(ok, "jobs"+older(page), "number 18.", "!number 20.", "!number 0.", "!>Older")
	page = u.get(ok, "audit?type=job.created", "number 119.", "number 20.", "!number 19.", "!<b>job.stopped")
	u.get(ok, "audit"+older(page), "number 19.", "number 0.", "!number 20.", "!>Older")
	u.get(ok, "audit?agent=odd", "number 0.", "!number 1.")
	u.get(ok, "audit?type=package", "deep-research", "!<b>job.created")
	u.get(ok, "audit?until=2001-01-01", "No event matches")
	u.get(http.StatusBadRequest, "audit?since=lately", "is not a time")

	bundle := strings.NewReader(u.get(ok, "audit/bundle?id="+api.ShortID(first)))
	verdict, _, err := audit.VerifyBundle(r.Context(), io.NewSectionReader(bundle, 0, bundle.Size()), call(r, api.ShowSealKey, api.None{}).Key)
	if err != nil || !verdict.OK || verdict.Job != first {
		t.Errorf("the bundle's verdict is %+v, %v", verdict, err)
	}
}
