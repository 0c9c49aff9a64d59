package node_test

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/audit"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
	"github.com/kraal/kraal/orchestrator/node"
)

// join starts a node of a cluster, on a new data folder unless the config has one.
func join(t *testing.T, name string, config node.Config) *node.Node {
	t.Helper()
	if config.Data == "" {
		config.Data = t.TempDir()
	}
	config.Settings.Name, config.Settings.HTTP = name, "127.0.0.1:0"
	config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil)).With("node", name)
	n, err := node.Start(t.Context(), config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := n.Close(); err != nil {
			t.Error(err)
		}
	})
	return n
}

func dial(t *testing.T, options orchestrator.Options) *orchestrator.Client {
	t.Helper()
	options.Data = t.TempDir()
	client, err := orchestrator.Connect(options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

func call[Req, Resp any](t *testing.T, client *orchestrator.Client, op api.Op[Req, Resp], request Req) Resp {
	t.Helper()
	response, err := orchestrator.Call(t.Context(), client, op, request)
	if err != nil {
		t.Fatalf("%s: %v", op.Name, err)
	}
	return response
}

// work runs a job whose second step needs the file that its first one wrote.
func work(t *testing.T, client *orchestrator.Client) api.Job {
	t.Helper()
	job, err := client.Submit(t.Context(), api.Request{Steps: []api.Step{{Run: "echo kept > a"}, {Run: "cat a"}}})
	if err == nil {
		job, err = client.Wait(t.Context(), job.ID)
	}
	if err != nil || job.Status != api.Succeeded || job.Steps[1].Stdout != "kept\n" {
		t.Fatalf("the job gave %v, %+v", err, job)
	}
	return job
}

func post(t *testing.T, n *node.Node, token, op, body string) (status int, reply string) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodPost, n.HTTP()+"/v1/"+op, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

// eventually waits for what has no event to wait on.
func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("never: ", what)
		}
	}
}

func TestAStandbyAnswersLikeTheLeaderAndTakesOver(t *testing.T) {
	t.Parallel()
	cluster := clustertest.Start(t)
	config := node.Config{Server: cluster.URL(), Settings: node.Settings{MaxRate: 10}}
	first, second := join(t, "first", config), join(t, "second", config)
	client := dial(t, orchestrator.Options{Server: cluster.URL()})
	before := work(t, client)
	call(t, client, api.SetSecret, api.Secret{Name: "KEY", Value: "value"})
	key := call(t, client, api.ShowSealKey, api.None{})

	var nodes []api.NodeInfo
	eventually(t, "two nodes are listed", func() bool { nodes = call(t, client, api.ListNodes, api.None{}); return len(nodes) == 2 })
	standby := second
	if nodes[1].Leading {
		first, standby = second, first
	}
	token := call(t, client, api.CreateToken, api.TokenRequest{Name: "ada", Role: api.Agent})
	if status, reply := post(t, standby, token.Text, api.SubmitJob.Name, `{"kind": "unclaimed", "key": "k"}`); status != http.StatusOK || !strings.Contains(reply, `"agent":"ada"`) {
		t.Errorf("a submission through the standby gave %d %s", status, reply)
	}
	if status, reply := post(t, standby, token.Text, api.ShowJob.Name, `{"id": "`+before.ID+`"}`); status != http.StatusNotFound {
		t.Errorf("through the standby, another agent's job gave %d %s", status, reply)
	}
	admin := call(t, client, api.CreateToken, api.TokenRequest{Name: "root", Role: api.Admin})
	for range 50 { // far past the rate of an agent
		if status, reply := post(t, standby, admin.Text, api.ListSecrets.Name, ``); status != http.StatusOK {
			t.Fatalf("through the standby, an admin got %d %s", status, reply)
		}
	}
	call(t, client, api.RevokeToken, api.TokenRevoked{ID: token.ID})
	if status, _ := post(t, standby, token.Text, api.ListJobs.Name, ``); status != http.StatusUnauthorized {
		t.Errorf("the standby answered a revoked token with %d", status)
	}

	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	cluster.Stop(0)
	work(t, client)
	if jobs := call(t, client, api.ListJobs, api.ListRequest{Brief: true}); len(jobs) != 3 {
		t.Errorf("the new leader lists %d jobs, want 3", len(jobs))
	}
	if names := call(t, client, api.ListSecrets, api.None{}); !slices.Equal(names, []string{"KEY"}) {
		t.Errorf("the new leader has the secrets %q", names)
	}
	if now := call(t, client, api.ShowSealKey, api.None{}); now != key {
		t.Errorf("the new leader seals with %v, and the old one did with %v", now, key)
	}
	if verdict, err := audit.Verify(context.Background(), client); err != nil || !verdict.OK {
		t.Errorf("verify: %v, %+v", err, verdict)
	}
}

func TestALeaderWhoseDiskIsFullYieldsToAStandby(t *testing.T) {
	t.Parallel()
	url := clustertest.Start(t).URL()
	join(t, "full", node.Config{Server: url, Settings: node.Settings{MinFreeDisk: 1 << 60}})
	client := dial(t, orchestrator.Options{Server: url})
	if _, err := client.Submit(t.Context(), api.Request{Kind: "unclaimed"}); !problem.Is(err, problem.Full) {
		t.Errorf("with no room on its only node, the cluster gave %v", err)
	}
	join(t, "roomy", node.Config{Server: url})
	eventually(t, "a job is accepted", func() bool {
		_, err := client.Submit(t.Context(), api.Request{Kind: "unclaimed"})
		return err == nil
	})
}
