package node_test

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/kraal/kraal/events/stream"
	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
	"github.com/kraal/kraal/orchestrator/node"
)

// provisioned returns the configuration that admits these accounts, and how to find their keys.
func provisioned(t *testing.T, accounts ...string) (config string, key func(account string, role api.Role) string) {
	dir := t.TempDir()
	for _, account := range accounts {
		if _, err := node.Provision(dir, account, nil); err != nil {
			t.Fatal(err)
		}
	}
	text, err := os.ReadFile(filepath.Join(dir, "nats/accounts.conf"))
	if err != nil {
		t.Fatal(err)
	}
	return string(text), func(account string, role api.Role) string {
		return filepath.Join(dir, account, string(role), string(role)+".creds")
	}
}

func refused(t *testing.T, config node.Config, cause string) {
	t.Helper()
	if config.Data == "" {
		config.Data = t.TempDir()
	}
	n, err := node.Start(t.Context(), config)
	if err == nil {
		_ = n.Close()
	}
	if err == nil || !strings.Contains(err.Error(), cause) {
		t.Errorf("starting gave %v, want a refusal with %q", err, cause)
	}
}

func TestTwoKraalsShareAClusterAndNothingElse(t *testing.T) {
	t.Parallel()
	config, key := provisioned(t, "north", "east")
	url := clustertest.Start(t, config).URL()
	admins, jobs := map[string]*orchestrator.Client{}, map[string]api.Job{}
	for _, account := range []string{"north", "east"} {
		join(t, account, node.Config{Server: url, Creds: key(account, api.Node)})
		admins[account] = dial(t, orchestrator.Options{Server: url, Creds: key(account, api.Admin)})
		jobs[account] = work(t, admins[account])
	}
	for account, admin := range admins {
		if listed := call(t, admin, api.ListJobs, api.ListRequest{Brief: true}); len(listed) != 1 || listed[0].ID != jobs[account].ID {
			t.Errorf("%s lists %+v", account, listed)
		}
	}

	t.Run("only nodes write the log", func(t *testing.T) {
		for _, role := range api.Roles() {
			conn := dial(t, orchestrator.Options{Server: url, Creds: key("north", role)}).Conn()
			_, _ = conn.Publish("kraal.log.job", nil), conn.Flush()
			if err := conn.LastError(); err == nil || !strings.Contains(err.Error(), "Permissions Violation") {
				t.Errorf("the role %s wrote to the log: %v", role, err)
			}
		}
		refused(t, node.Config{Server: url, Creds: key("north", api.Admin)}, "may not write the log")
		refused(t, node.Config{Server: url}, "Authorization Violation")
	})

	t.Run("a token admits until it is revoked", func(t *testing.T) {
		token := call(t, admins["north"], api.CreateToken, api.TokenRequest{Name: "ada", Role: api.Agent})
		ada := dial(t, orchestrator.Options{Server: url, Token: token.Text})
		if job := work(t, ada); job.Agent != "ada" {
			t.Errorf("the job is %s's", job.Agent)
		}
		call(t, admins["north"], api.RevokeToken, api.TokenRevoked{ID: token.ID})
		eventually(t, "the connection is closed", ada.Conn().IsClosed)
	})
}

// alone starts one provisioned NATS server with more settings for JetStream, and returns a node's config for it.
func alone(t *testing.T, settings string) node.Config {
	accounts, key := provisioned(t, "kraal")
	nats, err := clustertest.New(fmt.Sprintf("host: 127.0.0.1\nport: -1\njetstream { store_dir: %q, %s }\n%s", t.TempDir(), settings, accounts))
	if err != nil {
		t.Fatal(err)
	}
	nats.Start()
	t.Cleanup(nats.WaitForShutdown)
	t.Cleanup(nats.Shutdown)
	if !nats.ReadyForConnections(time.Minute) {
		t.Fatal("NATS did not start")
	}
	return node.Config{Server: nats.ClientURL(), Creds: key("kraal", api.Node)}
}

func TestANodeRefusesNATSThatDoesNotSync(t *testing.T) {
	t.Parallel()
	refused(t, alone(t, `sync_interval: "2m"`), "has not synced to disk")
}

var fill = flag.Bool("fill", false, "run the test that stores a gigabyte")

func TestNewJobsAreRefusedWhileOldOnesCanStillEnd(t *testing.T) {
	if !*fill {
		t.Skip("the intake reserves a gigabyte, so no smaller server can be filled; pass -fill")
	}
	config := alone(t, "sync_interval: always, max_file_store: 1050MB")
	join(t, "only", config)
	client := dial(t, orchestrator.Options{Server: config.Server, Creds: config.Creds})
	job := call(t, client, api.SubmitJob, api.Request{Kind: "unclaimed"})
	if _, err := client.Store().Put(t.Context(), bytes.NewReader(make([]byte, 960<<20))); err != nil {
		t.Fatal(err)
	}
	eventually(t, "a job is refused", func() bool {
		_, err := client.Submit(t.Context(), api.Request{Kind: "unclaimed"})
		return problem.Is(err, problem.Full) && strings.Contains(err.Error(), "no room for new jobs")
	})
	if stopped := call(t, client, api.StopJob, api.JobID{ID: job.ID}); stopped.Status != api.Stopped {
		t.Errorf("the earlier job is %s", stopped.Status)
	}
}

func TestANodeRefusesAStreamThatCouldDropEvents(t *testing.T) {
	t.Parallel()
	config := node.Config{Server: clustertest.Start(t).URL()}
	js, err := jetstream.New(dial(t, orchestrator.Options{Server: config.Server}).Conn())
	if err == nil {
		err = stream.Create(t.Context(), js)
	}
	if err != nil {
		t.Fatal(err)
	}
	log, err := js.Stream(t.Context(), stream.LogStream)
	if err != nil {
		t.Fatal(err)
	}
	for cause, change := range map[string]func(*jetstream.StreamConfig){
		"max_age":              func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		"discard policy":       func(c *jetstream.StreamConfig) { c.MaxMsgs, c.Discard = 1000, jetstream.DiscardOld },
		"max_msgs_per_subject": func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 1000 },
		"allow_direct":         func(c *jetstream.StreamConfig) { c.AllowDirect = true },
	} {
		changed := log.CachedInfo().Config
		change(&changed)
		if _, err := stream.Persist(t.Context(), func(ctx context.Context) (jetstream.Stream, error) { return js.UpdateStream(ctx, changed) }); err != nil {
			t.Fatal(err)
		}
		refused(t, config, cause)
	}
}

func TestADataFolderKeepsToItsLog(t *testing.T) {
	t.Parallel()
	url, embedded, clustered := clustertest.Start(t).URL(), t.TempDir(), t.TempDir()
	if err := join(t, "alone", node.Config{Data: embedded}).Close(); err != nil {
		t.Fatal(err)
	}
	refused(t, node.Config{Data: embedded, Server: url}, "holds a log of its own")
	if err := join(t, "first", node.Config{Data: clustered, Server: url}).Close(); err != nil {
		t.Fatal(err)
	}
	if again := join(t, "again", node.Config{Data: clustered}); again.URL() != url {
		t.Errorf("without --server, the node went to %s", again.URL())
	}
}

func TestReplacingAKeyKeepsEveryAccountAndTheCallout(t *testing.T) {
	_, key := provisioned(t, "north", "east")
	dir := filepath.Dir(filepath.Dir(filepath.Dir(key("north", api.Node))))
	if err := errors.Join(os.Remove(key("north", api.Node)), os.Remove(key("east", api.Node))); err != nil {
		t.Fatal(err)
	}
	if _, err := node.Provision(dir, "east", nil); err != nil {
		t.Fatal(err)
	}
	config, _ := os.ReadFile(filepath.Join(dir, "nats/accounts.conf"))
	for _, part := range []string{`"north" {`, `"east" {`, `allowed_accounts: ["north"]`} {
		if strings.Count(string(config), part) != 1 {
			t.Errorf("want %s once in\n%s", part, config)
		}
	}
}

func TestAPasswordInTheURLIsNotShown(t *testing.T) {
	t.Parallel()
	url := strings.ReplaceAll(clustertest.Start(t, "authorization { user: u, password: hunter2 }").URL(), "//", "//u:hunter2@")
	_, err := orchestrator.Connect(orchestrator.Options{Data: t.TempDir(), Server: strings.ReplaceAll(url, "//u:", "//other:")})
	if shown := fmt.Sprint(err, join(t, "only", node.Config{Server: url}).URL()); err == nil || strings.Contains(shown, "hunter2") {
		t.Errorf("a refusal and a node's address read %s", shown)
	}
}
