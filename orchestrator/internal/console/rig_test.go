package console_test

import (
	"archive/zip"
	"bytes"
	"context"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension/bundled"
	"github.com/kraal/kraal/orchestrator/internal/modeltest"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// rig is a node with a console, and a model that pays what its task says to and
// then repeats what the tool told it.
type rig struct {
	testing.TB
	*nodetest.Kraal
}

func start(t testing.TB) *rig {
	model := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply {
		if len(r.Messages) > 1 {
			return modeltest.Finish("The refund is **done**. The bank said:\n\n" + r.Last())
		}
		reply := modeltest.Use("bank_pay", "payee", "Ada Works Ltd", "sum", 500, "currency", "EUR")
		reply.Text = "The invoice was paid twice, so I will refund one payment."
		return reply
	})
	profiles := map[string]node.ModelProfile{"fast": {Provider: "openai", Model: "m", URL: model.URL("openai")}}
	k := nodetest.Start(t, node.Settings{HTTP: "127.0.0.1:0", Models: node.ModelSettings{Profiles: profiles}})
	k.Restart(func() { k.Config.Extensions = bundled.Extensions() })
	return &rig{t, k}
}

var bank = map[string]string{
	"bank/plugin.json":               `{"name": "bank", "description": "Reconciles accounts, and pays invoices once a person has approved."}`,
	"bank/skills/reconcile/SKILL.md": skill("reconcile", "Match bank statements against the ledger, and list what differs."),
	"bank/tools/pay/pay.sh":          "echo paid; cat",
	"bank/tools/pay/tool.yaml": `description: Sends a payment from the operating account.
script: pay.sh
parameters:
  type: object
  required: [payee, sum]
  properties:
    payee: {type: string, description: Who gets the money}
    sum: {type: number}
    currency: {enum: [EUR, USD]}
    urgent: {type: boolean, description: "Same-day transfer, at a fee"}
`,
}

func skill(name, description string) string {
	return "---\nname: " + name + "\ndescription: " + description + "\n---\n# How to use it\n\n1. Read the inputs.\n2. Run `scripts/run.sh` on each.\n3. Report **only** what you checked.\n"
}

func (r *rig) install(files map[string]string) {
	fsys := fstest.MapFS{}
	for name, text := range files {
		fsys[name] = &fstest.MapFile{Data: []byte(text)}
	}
	must(load.AddFS(r.Context(), r.Library(), fsys, "test", load.Options{}))
}

func zipped(files map[string]string) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		must(io.WriteString(must(w.Create(name)), files[name]))
	}
	must(0, w.Close())
	return archive.Bytes()
}

func call[Req, Resp any](r *rig, op api.Op[Req, Resp], request Req) Resp {
	return must(orchestrator.Call(r.Context(), r.Client, op, request))
}

// run returns a job once it has settled.
func (r *rig) run(request api.Request) api.Job {
	return must(r.Wait(r.Context(), must(r.Submit(r.Context(), request)).ID))
}

func (r *rig) refund() api.Job {
	return r.run(api.Request{Title: "Refund invoice 2041", Task: "Invoice 2041 was paid twice. Refund it.", Policy: api.Policy{Model: "fast"}})
}

func commands(lines ...string) (steps []api.Step) {
	for _, line := range lines {
		steps = append(steps, api.Step{Run: line})
	}
	return steps
}

// as returns a client with a new token.
func (r *rig) as(role api.Role, name string) (*orchestrator.Client, api.NewToken) {
	token := call(r, api.CreateToken, api.TokenRequest{Name: name, Role: role})
	client := must(orchestrator.Connect(orchestrator.Options{Data: r.Config.Data, Token: token.Text}))
	r.Cleanup(client.Close)
	return client, token
}

func linkFor(client *orchestrator.Client) string {
	return must(orchestrator.Call(context.Background(), client, api.MakeLink, api.None{})).URL
}

// user is a browser without JavaScript.
type user struct {
	testing.TB
	client *http.Client
	base   string
}

func signIn(t testing.TB, link string) *user {
	t.Helper()
	u := stranger(t, link)
	u.expect(http.StatusOK, must(http.NewRequest(http.MethodGet, link, nil)))
	return u
}

func stranger(t testing.TB, link string) *user {
	base, _, _ := strings.Cut(link, "signin?")
	return &user{t, &http.Client{Jar: must(cookiejar.New(nil))}, base}
}

func (u *user) request(method, path string, body io.Reader) *http.Request {
	return must(http.NewRequest(method, u.base+path, body))
}

func (u *user) expect(status int, request *http.Request, parts ...string) (string, http.Header) {
	u.Helper()
	response, err := u.client.Do(request)
	if err != nil {
		u.Fatal(err)
	}
	defer response.Body.Close()
	body := string(must(io.ReadAll(response.Body)))
	_, content, _ := strings.Cut(body, "<main")
	if response.StatusCode != status {
		u.Fatalf("%s %s: status %d, not %d\n%.2000s", request.Method, request.URL, response.StatusCode, status, content)
	}
	if strings.Contains(body, `id="pending"`) {
		return u.expect(status, u.request(http.MethodGet, strings.TrimPrefix(response.Request.URL.String(), u.base), nil), parts...)
	}
	for _, part := range parts {
		if absent, negated := strings.CutPrefix(part, "!"); strings.Contains(body, absent) == negated {
			u.Errorf("%s %s does not match %q:\n%.4000s", request.Method, request.URL, part, content)
		}
	}
	return body, response.Header
}

// get checks that a page has each part, and lacks each that follows a "!".
func (u *user) get(status int, path string, parts ...string) string {
	u.Helper()
	body, _ := u.expect(status, u.request(http.MethodGet, path, nil), parts...)
	return body
}

func (u *user) form(path, fields string) *http.Request {
	request := u.request(http.MethodPost, path, strings.NewReader(must(url.ParseQuery(fields)).Encode()))
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	return request
}

func (u *user) post(status int, path, fields string, parts ...string) {
	u.Helper()
	u.expect(status, u.form(path, fields), parts...)
}
