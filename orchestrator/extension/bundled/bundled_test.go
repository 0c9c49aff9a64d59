package bundled_test

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

func call[Req, Resp any](t *testing.T, k *nodetest.Kraal, op api.Op[Req, Resp], request Req) Resp {
	t.Helper()
	response, err := orchestrator.Call(t.Context(), k.Client, op, request)
	if err != nil {
		t.Fatal(err)
	}
	return response
}

// start returns a node on which one extension was enabled with these settings.
func start(t *testing.T, id string, settings map[string]string, more ...extension.Extension) *nodetest.Kraal {
	k := nodetest.Start(t, node.Settings{HTTP: "127.0.0.1:0"})
	k.Config.Extensions = append(bundled.Extensions(), more...)
	k.Restart(nil)
	for key, value := range settings {
		call(t, k, api.ConfigureExtension, api.ExtensionSetting{ID: id, Key: key, Value: value})
	}
	if e := call(t, k, api.SwitchExtension, api.ExtensionSwitched{ID: id, Enabled: true}); e.Active || !e.Enabled {
		t.Fatalf("before the next start: %+v", e)
	}
	k.Restart(nil)
	return k
}

func TestWebhookIsSignedAndRetriedAcrossARestart(t *testing.T) {
	key, delivered, refused := []byte(rand.Text()), make(chan string, 10), make(chan bool, 100)
	var up atomic.Bool
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		mac := hmac.New(sha256.New, key)
		mac.Write(fmt.Appendf(nil, "%s.%s.%s", r.Header.Get("webhook-id"), r.Header.Get("webhook-timestamp"), body))
		if r.Header.Get("webhook-signature") != "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)) || r.Header.Get("X-Team") != "hush" {
			t.Errorf("wrong headers: %v", r.Header)
		}
		var payload struct {
			Type string
			Data api.Notice
		}
		if err := json.Unmarshal(body, &payload); err != nil || !up.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			refused <- true
			return
		}
		delivered <- payload.Type + " " + payload.Data.Job.Title
	}))
	defer receiver.Close()
	secret := "whsec_" + base64.StdEncoding.EncodeToString(key)
	k := start(t, "webhook", map[string]string{"url": receiver.URL, "secret": secret, "header.X-Team": "hush", "agents": "a, b"})
	for _, agent := range []string{"a", "unwatched", "b"} {
		call(t, k, api.StopJob, api.JobID{ID: call(t, k, api.SubmitJob, api.Request{Kind: "unclaimed", Agent: agent, Title: agent}).ID})
	}
	_, _ = <-refused, <-refused
	k.Restart(func() { up.Store(true) })
	if got := <-delivered + ", " + <-delivered; got != "job.stopped a, job.stopped b" {
		t.Errorf("delivered %s", got)
	}
	k.Restart(nil)
	call(t, k, api.StopJob, api.JobID{ID: call(t, k, api.SubmitJob, api.Request{Kind: "unclaimed", Agent: "a", Title: "later"}).ID})
	next := <-delivered
	if next == "job.stopped b" { // the restart came before its answer did
		next = <-delivered
	}
	if next != "job.stopped later" {
		t.Errorf("after a restart, delivered %s", next)
	}

	shown, _ := json.Marshal([]any{call(t, k, api.ListExtensions, api.None{}), call(t, k, api.WorkerExtensions, api.None{})})
	err := audit.Log(t.Context(), k.Log(), audit.Filter{}, false, func(e events.Event) error {
		line, err := json.Marshal(e)
		shown = append(shown, line...)
		return err
	})
	if err != nil || strings.Contains(string(shown), secret) || strings.Contains(string(shown), "hush") {
		t.Errorf("a secret is shown, or %v", err)
	}
}

func TestOIDC(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	otherKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	provider := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "1", Algorithm: "RS256"}}}
	server := httptest.NewServer(provider)
	defer server.Close()
	provider.SetIssuer(server.URL)
	k := start(t, "oidc", map[string]string{"issuer": server.URL, "audience": "kraal", "role.bots": "agent"})

	type claims = map[string]any
	for name, c := range map[string]struct {
		key    *rsa.PrivateKey
		claims claims
	}{
		"valid":            {key, nil},
		"another's key":    {otherKey, nil},
		"another audience": {key, claims{"aud": "shop"}},
		"expired":          {key, claims{"exp": time.Now().Add(-time.Hour).Unix()}},
		"no role":          {key, claims{"groups": "admin"}},
		"no agent's name":  {key, claims{"sub": "a.>"}},
	} {
		all := claims{"iss": server.URL, "aud": "kraal", "sub": "analyst", "groups": []string{"staff", "bots"}, "exp": time.Now().Add(time.Hour).Unix()}
		maps.Copy(all, c.claims)
		text, _ := json.Marshal(all)
		token := oidctest.SignIDToken(c.key, "1", "RS256", string(text))

		request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, k.Node.HTTP()+"/v1/jobs", strings.NewReader(`{"kind":"unclaimed"}`))
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		body, _ := io.ReadAll(response.Body)
		_ = response.Body.Close()
		conn, err := nats.Connect(k.Node.URL(), nats.Token(token))
		conn.Close()
		if valid := name == "valid"; valid != strings.Contains(string(body), `"agent":"analyst"`) || valid != (err == nil) {
			t.Errorf("%s: HTTP says %s, and NATS %v", name, body, err)
		}
	}
}

// faulty fails to start until it is given a mood, and then its service fails twice.
type faulty struct{ runs chan int }

func (faulty) ID() string { return "faulty" }

func (faulty) Describe() extension.Info {
	return extension.Info{OnWorkers: true, Settings: []extension.Setting{{Key: "mood", Secret: true}}}
}

func (f faulty) Start(_ context.Context, env extension.Env) (extension.Parts, error) {
	if env.Settings["mood"] == "" {
		panic("no mood")
	}
	run := 0
	return extension.Parts{Services: []extension.Service{func(context.Context) error {
		run++
		if f.runs <- run; run == 1 {
			panic("first")
		} else if run == 2 {
			return errors.New("second")
		}
		return nil
	}}}, nil
}

func TestExtensionThatFails(t *testing.T) {
	f := faulty{make(chan int, 3)}
	k := start(t, "faulty", nil, f)
	if e := call(t, k, api.SwitchExtension, api.ExtensionSwitched{ID: "faulty"}); e.Active || e.Enabled || !strings.Contains(e.Error.Message, "no mood") {
		t.Errorf("after it failed and was disabled: %+v", e)
	}
	for cause, setting := range map[string]api.ExtensionSetting{
		"no extension": {ID: "absent", Key: "a", Value: "b"}, "no setting": {ID: "webhook", Key: "ulr", Value: "b"},
		"plain text": {ID: "webhook", Key: "url", Value: "http://hooks.invalid"}, "base64": {ID: "webhook", Key: "secret", Value: "short"},
		"not a role": {ID: "oidc", Key: "role.ops", Value: "king"},
	} {
		if _, err := orchestrator.Call(t.Context(), k.Client, api.ConfigureExtension, setting); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%+v: got %v, want %s", setting, err, cause)
		}
	}
	call(t, k, api.ConfigureExtension, api.ExtensionSetting{ID: "faulty", Key: "mood", Value: "better"})
	call(t, k, api.SwitchExtension, api.ExtensionSwitched{ID: "faulty", Enabled: true})
	call(t, k, api.SwitchExtension, api.ExtensionSwitched{ID: "webhook", Enabled: true})
	k.Restart(nil)
	if got := fmt.Sprint(<-f.runs, <-f.runs, <-f.runs); got != "1 2 3" {
		t.Errorf("runs: %s", got)
	}
	far := faulty{make(chan int, 3)}
	host, err := node.StartOnWorker(t.Context(), k.Client, k.Config.Logger, far)
	if err != nil {
		t.Fatal(err)
	}
	defer host.Close()
	if active, trouble := host.Status("faulty"); !active || <-far.runs != 1 {
		t.Errorf("on a worker: %v", trouble)
	}
	if e := call(t, k, api.SwitchExtension, api.ExtensionSwitched{ID: "webhook"}); e.Active || !strings.Contains(e.Error.Message, "url is not set") {
		t.Errorf("without a required setting: %+v", e)
	}
}
