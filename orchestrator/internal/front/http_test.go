package front_test

import (
	"archive/zip"
	"bufio"
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
)

// post sends files, given as name and content, as a form.
func (h holder) post(path string, files ...string) (int, string) {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	for ; len(files) > 0; files = files[2:] {
		must(io.WriteString(must(form.CreateFormFile("file", files[0]))(h.t), files[1]))(h.t)
	}
	want(h.t, "closing the form", form.Close(), nil)
	return h.http("POST "+path, body.String(), "Content-Type", form.FormDataContentType())
}

func TestUploadSubmitWaitDownload(t *testing.T) {
	t.Parallel()
	k := start(t)
	h, large := hold(t, k, api.Agent, "analyst"), strings.Repeat("0123456789", 200_000)
	_, upload := h.post("/v1/uploads", "data/größe 1.txt", large, "empty", "")
	k.Restart(nil) // an upload stays its sender's
	_, reply := h.http("POST /v1/jobs", fmt.Sprintf(`{"upload":%s,"steps":[{"run":"cat data/* empty > 'all of it.txt'"}]}`, upload))
	id := parse[api.Job](t, reply).ID
	_, reply = h.http("GET /v1/jobs/"+id+"/wait", "")
	want(t, "status", parse[api.Job](t, reply).Status, api.Succeeded)
	_, reply = h.http("GET /v1/jobs/"+id+"/files/all%20of%20it.txt", "")
	want(t, "the download is whole", reply == large, true)
	piece := must(api.ReadFile.Via(t.Context(), h.overHTTP, api.FileRequest{JobAt: api.JobAt{ID: id}, Path: "all of it.txt", Range: api.Range{Offset: 1_999_997}}))(t)
	want(t, "the last piece", fmt.Sprintf("%s of %d", piece.Data, piece.Size), "789 of 2000000")
	_, reply = h.http("GET /v1/jobs?status=succeeded&limit=1&brief=true", "")
	want(t, "listed", len(parse[[]api.Job](t, reply)), 1)

	_, reply = hold(t, k, api.Auditor, "prometheus").http("GET /metrics", "")
	for _, line := range []string{`kraal_job_outcomes_total{status="succeeded"} 1`, `kraal_jobs{status="queued"} 0`, "kraal_job_run_seconds_count 1"} {
		contains(t, reply, line+"\n")
	}
	for _, path := range []string{"/healthz", "/readyz"} {
		_, reply = holder{t: t, k: k}.http("GET "+path, "")
		want(t, path, reply, "ok\n")
	}
}

func TestBadRequestsNameTheirCause(t *testing.T) {
	t.Parallel()
	h := hold(t, start(t), api.Agent, "analyst")
	refused := func(cause string) func(int, string) {
		return func(status int, reply string) {
			t.Helper()
			want(t, cause, status, http.StatusBadRequest)
			contains(t, reply, cause)
		}
	}
	refused("no parameter")(h.http("GET /v1/jobs?stauts=failed", ""))
	refused("limit cannot be")(h.http("GET /v1/jobs?limit=many", ""))
	refused("more follows")(h.http("POST /v1/jobs", `{"steps":[{"run":"a"}]} {"steps":[{"run":"b"}]}`))
	refused("Last-Event-ID")(h.http("GET /v1/notices", "", "Last-Event-ID", "soon"))
	refused("not a form")(h.http("POST /v1/uploads", "plain"))
	refused("not a form")(h.post("/v1/uploads"))
	cut := "--b\r\nContent-Disposition: form-data; name=file; filename=a\r\n\r\nhalf of"
	refused("not a form")(h.http("POST /v1/uploads", cut, "Content-Type", "multipart/form-data; boundary=b"))
	for _, files := range [][]string{{"../a", ""}, {"/a", ""}, {"a", "", "a", ""}, {"a", "", "a/b", ""}} {
		refused("cannot hold a file")(h.post("/v1/uploads", files...))
	}
}

func TestPackageUpload(t *testing.T) {
	t.Parallel()
	admin := hold(t, start(t), api.Admin, "ops")
	for _, body := range []string{"Count.", "Count again."} { // the second is a new version, and needs no replace
		var archive bytes.Buffer
		files := zip.NewWriter(&archive)
		must(fmt.Fprintf(must(files.Create("SKILL.md"))(t), "---\ndescription: Counts words\n---\n%s\n", body))(t)
		want(t, "closing the archive", files.Close(), nil)
		_, reply := admin.post("/v1/packages", "word-count.zip", archive.String())
		want(t, "added by "+reply, len(parse[load.Result](t, reply).Added), 1)
		_, reply = admin.http("GET /v1/skills/word-count", "")
		contains(t, reply, body)
	}
	status, _ := admin.post("/v1/packages", "huge.zip", strings.Repeat("x", 51<<20))
	want(t, "status", status, http.StatusRequestEntityTooLarge)
}

// events returns a function that reads a stream's next event.
func (h holder) events(request string, headers ...string) func() (id, data string) {
	_, body := h.open(request, "", headers...)
	h.t.Cleanup(func() { _ = body.Close() })
	lines := bufio.NewScanner(body)
	return func() (id, data string) {
		for lines.Scan() {
			switch field, value, _ := strings.Cut(lines.Text(), ": "); field {
			case "id":
				id = value
			case "data":
				return id, value
			}
		}
		h.t.Fatal("the stream has ended: ", lines.Err())
		return "", ""
	}
}

func TestStreamsResume(t *testing.T) {
	t.Parallel()
	k := start(t)
	agent, auditor := hold(t, k, api.Agent, "analyst"), hold(t, k, api.Auditor, "compliance")
	client, live := agent.client(), agent.events("GET /v1/notices")
	run(t, k.Client, "echo another agent", nil)
	first, second := run(t, client, "true", nil), run(t, client, "false", nil)

	id, data := live()
	want(t, "the first notice", parse[api.Notice](t, data).Job.ID, first.ID)
	_, data = agent.events("GET /v1/notices?cursor=0", "Last-Event-ID", id)()
	want(t, "the next notice", parse[api.Notice](t, data).Job.ID, second.ID)
	_, data = auditor.events("GET /v1/events?type=job.created", "Last-Event-ID", id)()
	want(t, "the next event", parse[struct{ Job string }](t, data).Job, second.ID)
}
