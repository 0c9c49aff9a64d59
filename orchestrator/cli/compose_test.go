package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"gopkg.in/yaml.v3"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
)

// natsServer is `nats-server --config FILE`, in the version that Kraal embeds.
func natsServer() {
	options, err := server.ProcessConfigFile(os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	s, err := server.NewServer(options)
	if err != nil {
		log.Fatal(err)
	}
	s.Start()
	s.WaitForShutdown()
}

// compose runs the services of docker-compose.yml as processes. Each has a folder
// for its root, in which its volumes are links, and each address is a port on loopback.
type compose struct {
	user
	addresses *strings.Replacer
	Services  map[string]struct {
		Image                        string
		Entrypoint, Command, Volumes []string
		Environment                  map[string]string
	}
}

func newCompose(t *testing.T) compose {
	c := compose{user: newUser(t)}
	text, err := os.ReadFile("../../docker-compose.yml")
	c.check(err)
	c.check(yaml.Unmarshal(text, &c))
	var pairs []string
	spare := clustertest.Plan(t)
	for i, m := range clustertest.Plan(t) {
		host := fmt.Sprint("nats-", i+1)
		pairs = append(pairs, host+":4222", m.Listen, host+":6222", m.Route, host+":8222", spare[i].Route, fmt.Sprint("serve-", i+1, ":8080"), spare[i].Listen)
	}
	c.addresses = strings.NewReplacer(pairs...)
	return c
}

func (c compose) command(name string, args ...string) *exec.Cmd {
	service, root := c.Services[name], filepath.Join(c.dir, name)
	for _, volume := range service.Volumes {
		source, target, named := strings.Cut(strings.TrimSuffix(volume, ":ro"), ":")
		if !named {
			continue
		} else if strings.HasPrefix(source, "./") {
			source, _ = filepath.Abs(filepath.Join("../..", source))
		} else {
			source = filepath.Join(c.dir, "volumes", source)
			c.check(os.MkdirAll(source, 0o700))
		}
		c.check(os.MkdirAll(filepath.Dir(root+target), 0o700))
		if err := os.Symlink(source, root+target); !os.IsExist(err) {
			c.check(err)
		}
	}
	inside := func(text string) string {
		if strings.HasPrefix(text, "/") {
			return root + text
		}
		return c.addresses.Replace(text)
	}
	line := slices.Concat(service.Entrypoint, service.Command, args)
	for i := range line {
		line[i] = inside(line[i])
	}
	cmd := exec.Command(line[0], line[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = c.dir, append(os.Environ(), "KRAAL_DATA="+inside("/data")), c.Output()
	for variable, value := range service.Environment {
		cmd.Env = append(cmd.Env, variable+"="+inside(value))
	}
	return cmd
}

func (c compose) run(name string, args ...string) []byte {
	c.Helper()
	out, err := c.command(name, args...).Output()
	if err != nil {
		c.Fatalf("%s %q: %v\n%s", name, args, err, out)
	}
	return out
}

func (c compose) up(name string) *exec.Cmd {
	cmd := c.command(name)
	c.check(cmd.Start())
	c.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

func (c compose) awaitHealth(url string) {
	c.eventually(url+" is healthy", 2*time.Minute, func() bool {
		response, err := http.Get(c.addresses.Replace(url))
		if err != nil {
			return false
		}
		defer response.Body.Close()
		_, _ = io.Copy(io.Discard, response.Body)
		return response.StatusCode == http.StatusOK
	})
}

func TestTheComposeFileMakesAClusterThatOutlivesItsLeader(t *testing.T) {
	c := newCompose(t)
	if image := c.Services["nats-1"].Image; image != "nats:"+server.VERSION+"-alpine" {
		t.Errorf("the file has %s, and is tested with NATS %s", image, server.VERSION)
	}
	c.run("keys")
	servers := []string{"nats-1", "nats-2", "nats-3"}
	for _, name := range servers {
		c.up(name)
	}
	for _, name := range servers {
		c.awaitHealth("http://" + name + ":8222/healthz")
	}
	c.run("keys") // as at every later start
	leader := c.up("serve-1")
	c.awaitHealth("http://serve-1:8080/readyz")
	c.up("serve-2")
	c.awaitHealth("http://serve-2:8080/readyz")
	c.up("worker")

	c.eventually("all are listed", time.Minute, func() bool {
		list := string(c.run("kraal", "worker", "list"))
		return strings.Count(list, "leader") == 1 && strings.Count(list, "standby") == 1 && strings.Count(list, " worker ") == 1
	})
	if report := string(c.run("kraal", "doctor")); strings.Count(report, "syncs every write: true") != 3 {
		t.Errorf("the doctor says:\n%s", report)
	}
	var token api.NewToken
	c.check(json.Unmarshal(c.run("kraal", "token", "create", "ada", "--role", "agent", "--json"), &token))
	c.write("ada.token", token.Text)

	c.check(leader.Process.Kill())
	c.write("notes/crash.md", "A job survives a crash because each step ends with a checkpoint.\n")
	c.run("kraal", "--creds", "ada.token", "run", "--template", "deep-research", "--input", "notes", "How does a job survive a crash?")
	if report, err := os.ReadFile(filepath.Join(c.dir, "report/report.md")); !strings.Contains(string(report), "checkpoint") {
		t.Errorf("the report is %q: %v", report, err)
	}
	c.run("kraal", "audit", "verify")

	local := c.command("serve-2")
	local.Args = []string{"kraal", "mcp"} // its input ends at once
	c.check(local.Run())
}
