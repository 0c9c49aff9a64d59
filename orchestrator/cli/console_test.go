package cli_test

import (
	"bufio"
	"encoding/json"
	"io"
	"net/http"
	"net/http/cookiejar"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

// visit opens a link in a new browser, and returns the page that it leads to.
func (u user) visit(link string) string {
	u.Helper()
	return u.browser()(link)
}

// browser returns a function that opens links, and keeps their cookies.
func (u user) browser() func(link string) (page string) {
	jar, _ := cookiejar.New(nil)
	return func(link string) string {
		u.Helper()
		response, err := (&http.Client{Jar: jar}).Get(strings.TrimSpace(link))
		u.check(err)
		defer response.Body.Close()
		page, err := io.ReadAll(response.Body)
		u.check(err)
		return string(page)
	}
}

// begin starts a command that goes on, and returns its first line.
func (u user) begin(cmd *exec.Cmd) string {
	u.Helper()
	stdout, err := cmd.StdoutPipe()
	u.check(err)
	u.check(cmd.Start())
	u.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	line, err := bufio.NewReader(stdout).ReadString('\n')
	u.check(err)
	return line
}

func TestConsoleServesItselfUntilTheServerHasOne(t *testing.T) {
	u := newUser(t)
	cmd := u.command("console")
	link := u.begin(cmd)
	if page := u.visit(link); !strings.Contains(page, "Create the first job") {
		t.Errorf("the link led to %s", page)
	}
	u.check(cmd.Process.Signal(os.Interrupt))
	u.check(cmd.Wait())

	u.start(`"http"`, "serve", "--http", "127.0.0.1:0", "--json")
	u.write("token", u.run("token", "create", "compliance", "--role", "auditor"))
	link = u.run("console", "--creds", "token")
	if first, second := u.visit(link), u.visit(link); !strings.Contains(first, "<b>compliance</b>") || !strings.Contains(second, "has been used") {
		t.Errorf("the link led to %s, and then to %s", first, second)
	}
}

func TestAConsoleOfAnotherServerLastsAsLongAsItsToken(t *testing.T) {
	u := newUser(t)
	var (
		server struct{ URL string }
		token  api.NewToken
	)
	u.check(json.Unmarshal([]byte(u.begin(u.command("serve", "--json"))), &server))
	u.check(json.Unmarshal([]byte(u.run("token", "create", "compliance", "--role", "auditor", "--json")), &token))
	u.write("token", token.Text)
	u.run("job", "submit", "--title", "Count the stock", "--run", "true")

	elsewhere := user{t, u.dir, t.TempDir()} // which has none of the server's keys
	link, open := elsewhere.begin(elsewhere.command("console", "--server", server.URL, "--creds", "token")), u.browser()
	if page := open(link); !strings.Contains(page, "<b>compliance</b>") || !strings.Contains(page, "Count the stock") || strings.Contains(page, "New job") {
		t.Errorf("the link led to %s", page)
	}
	base, _, _ := strings.Cut(link, "signin?")
	u.run("token", "revoke", token.ID)
	u.eventually("the console shows no more", 30*time.Second, func() bool {
		page := open(base + "jobs")
		return strings.Contains(page, "no longer accepts these credentials") && !strings.Contains(page, "Count the stock")
	})
}

func TestWhatPeopleReadHoldsNoEscapesEvenInAPipe(t *testing.T) {
	u := newUser(t)
	const text = "a\x1b[2J\u009b\u202e\rz"
	u.write("odd/SKILL.md", "---\ndescription: \"a\\u202ez\"\n---\n"+text)
	u.write("job.yaml", `{"title": "a\u001b[2J\rz", "steps": [{"run": "cat odd/SKILL.md; touch \"$(printf 'a\\033z')\""}], "inputs": ["odd"]}`)
	u.run("library", "add", "odd")
	u.run("lesson", "add", "odd", "a\u202ez")
	id := u.job("job", "submit", "-f", "job.yaml").ID
	u.run("job", "wait", id)
	for _, command := range []string{"job list", "job show " + id, "job files " + id, "job diff " + id, "skill list", "skill view odd", "lesson list"} {
		if out := u.run(strings.Fields(command)...); strings.ContainsAny(out, "\x1b\u009b\u202e\r") || !strings.Contains(out, "a\uFFFD") {
			t.Errorf("kraal %s printed %q", command, out)
		}
	}
	if out := u.run("job", "logs", id); !strings.Contains(out, text) {
		t.Errorf("a script's output, in a pipe, became %q", out)
	}
}
