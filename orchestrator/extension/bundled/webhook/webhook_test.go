package webhook_test

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled/webhook"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/orchestrator/node/nodetest"
)

func TestMain(m *testing.M) {
	node.Init()
	os.Exit(m.Run())
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestTheDaysSealIsPosted(t *testing.T) {
	type post struct {
		Type string
		Data events.Seal
	}
	posts := make(chan post, 10)
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var p post
		must(0, json.NewDecoder(r.Body).Decode(&p))
		posts <- p
	}))
	defer receiver.Close()
	k, ctx := nodetest.Start(t, node.Settings{}), t.Context()
	k.Config.Extensions = []extension.Extension{webhook.Extension{}}
	k.Restart(nil)
	for key, value := range map[string]string{"url": receiver.URL, "secret": base64.StdEncoding.EncodeToString(make([]byte, 32)), "seals": "daily"} {
		must(orchestrator.Call(ctx, k.Client, api.ConfigureExtension, api.ExtensionSetting{ID: "webhook", Key: key, Value: value}))
	}
	must(orchestrator.Call(ctx, k.Client, api.SwitchExtension, api.ExtensionSwitched{ID: "webhook", Enabled: true}))
	k.Restart(nil)

	got := <-posts
	seal := must(events.OpenSeal(got.Data.Note, must(orchestrator.Call(ctx, k.Client, api.ShowSealKey, api.None{})).Key))
	if verdict := must(audit.Verify(ctx, k.Client, audit.Against(seal))); got.Type != "log.sealed" || !verdict.OK || seal.Events != verdict.Events {
		t.Errorf("%+v was posted, and the verdict is %+v", got, verdict)
	}
}
