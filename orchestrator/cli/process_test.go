package cli_test

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/api"
)

// user runs the kraal command on one data folder.
type user struct {
	*testing.T
	dir, data string
}

func newUser(t *testing.T) user {
	t.Parallel()
	return newEarlyUser(t)
}

// newEarlyUser is for a test that must let a lease or an idle spell run out. It starts
// that clock before it calls Parallel, so that the other tests fill the wait.
func newEarlyUser(t *testing.T) user {
	dir := t.TempDir()
	u := user{t, dir, filepath.Join(dir, "data")}
	t.Cleanup(func() { u.run("shutdown") })
	return u
}

func (u user) command(args ...string) *exec.Cmd {
	cmd := exec.Command("kraal", append([]string{"--data", u.data}, args...)...)
	cmd.Dir, cmd.Stderr = u.dir, u.Output()
	return cmd
}

func (u user) run(args ...string) string {
	u.Helper()
	out, err := u.command(args...).Output()
	if err != nil {
		u.Errorf("kraal %q: %v\n%s", args, err, out)
	}
	return string(out)
}

func (u user) job(args ...string) (job api.Job) {
	u.Helper()
	u.check(json.Unmarshal([]byte(u.run(append([]string{"--json"}, args...)...)), &job))
	return job
}

func (u user) check(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) write(name, text string) {
	path := filepath.Join(u.dir, name)
	u.check(os.MkdirAll(filepath.Dir(path), 0o700))
	u.check(os.WriteFile(path, []byte(text), 0o600))
}

// start runs a command until it has printed a line that holds ready, if that is set.
func (u user) start(ready string, args ...string) *exec.Cmd {
	u.Helper()
	cmd := u.command(args...)
	stdout, err := cmd.StdoutPipe()
	u.check(err)
	u.check(cmd.Start())
	u.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	for lines := bufio.NewScanner(stdout); ready != "" && !strings.Contains(lines.Text(), ready); {
		if !lines.Scan() {
			u.Fatalf("kraal %q ended without printing %q", args, ready)
		}
	}
	return cmd
}

// eventually waits for what another process does without telling us.
func (u user) eventually(what string, limit time.Duration, happened func() bool) {
	u.Helper()
	for start := time.Now(); !happened(); time.Sleep(20 * time.Millisecond) {
		if time.Since(start) > limit {
			u.Fatalf("after %s, still waiting until %s", limit, what)
		}
	}
}

// gatedJob is three steps, of which the second sleeps unless the gate was
// opened before it began.
type gatedJob struct {
	user
	id, nap string
}

func (u user) submitGated() gatedJob {
	g := gatedJob{user: u, nap: fmt.Sprintf("600.%d", rand.Int32())}
	u.write("gate/SKILL.md", "---\nname: gate\ndescription: Waits.\n---\n")
	u.write("gate/wait.sh", "#!/bin/sh\necho two >> trail\n[ -z \"$OPEN\" ] || exit 0\nsleep $1 &\necho waiting\nwait\n")
	u.write("job.yaml", "steps:\n- run: echo one >> trail\n- {skill: gate, script: wait.sh, args: ['"+g.nap+"']}\n- run: echo three >> trail; cat trail\n")
	u.run("library", "add", "gate")
	g.id = u.job("job", "submit", "-f", "job.yaml").ID
	u.check(u.start("waiting", "job", "logs", "--follow", g.id).Process.Kill())
	u.eventually("the script sleeps", 10*time.Second, g.sleeping)
	return g
}

func (u user) openGate() {
	set := u.command("secret", "set", "OPEN")
	set.Stdin = strings.NewReader("sesame")
	u.check(set.Run())
	u.run("skill", "grant", "gate", "--secret", "OPEN")
}

func (g gatedJob) sleeping() bool {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		if args, _ := os.ReadFile(path); bytes.Equal(args, []byte("sleep\x00"+g.nap+"\x00")) {
			return true
		}
	}
	return false
}

func (g gatedJob) awaitScriptGone() {
	g.Helper()
	g.eventually("the script is gone", 10*time.Second, func() bool { return !g.sleeping() })
}

// succeeds checks that only the second step ran twice, and left one trace.
func (g gatedJob) succeeds() {
	g.Helper()
	if job := g.job("job", "wait", g.id); string(job.Result) != `"one\ntwo\nthree\n"` || job.Attempt != 1 {
		g.Errorf("the trail is %s, on attempt %d", job.Result, job.Attempt)
	}
	started := g.run("audit", "log", "--json", "--job", g.id, "--type", "job.step_started")
	for step, want := range []int{0, 1, 2, 1} {
		if got := strings.Count(started, fmt.Sprintf(`"step":%d`, step)); got != want {
			g.Errorf("step %d began %d times", step, got)
		}
	}
}

func TestAJobSurvivesAKilledServer(t *testing.T) {
	u := newUser(t)
	u.run("job", "list") // an automatic server, from which serve takes over
	server := u.start("nats://", "serve", "--json")
	g := u.submitGated()
	u.openGate()
	u.check(server.Process.Kill())
	g.awaitScriptGone()
	u.start("nats://", "serve", "--json")
	g.succeeds()

	u.run("lesson", "add", "gate", "Open it first.")
	u.run("skill", "disable", "gate", "--agent", "other")
	answers := func() (all string) {
		for _, question := range []string{
			"job list", "job show " + api.ShortID(g.id), "job logs " + g.id, "job files " + g.id, "job inbox", "skill list --all --agent other",
			"skill view gate", "plugin list", "lesson list", "agent list", "secret list", "audit log", "audit verify",
		} {
			all += u.run(append(strings.Fields(question), "--json")...)
		}
		return all
	}
	before := answers()
	u.run("shutdown")
	entries, err := os.ReadDir(u.data)
	u.check(err)
	for _, entry := range entries {
		if entry.Name() != "jetstream" && entry.Name() != "keys" {
			u.check(os.RemoveAll(filepath.Join(u.data, entry.Name())))
		}
	}
	if after := answers(); after != before {
		t.Errorf("with only the streams and the keys left, the answers\n%s\nbecame\n%s", before, after)
	}
}

// occupy fills a one-slot server's slot, so that later jobs go to other workers.
func (u user) occupy() gatedJob {
	u.start("nats://", "serve", "--json", "--slots", "1")
	return u.submitGated()
}

func TestAKilledWorkersJobResumesElsewhereAndAHealthyOneIsLeftAlone(t *testing.T) {
	u := newEarlyUser(t)
	healthy := u.occupy()
	doomed := u.start("", "worker")
	g := u.submitGated()
	u.openGate()
	u.check(doomed.Process.Kill())
	g.awaitScriptGone()
	u.start("", "worker")
	t.Parallel()
	g.succeeds()
	if claims := strings.Count(u.run("audit", "log", "--job", g.id), "job.claimed"); claims != 2 {
		t.Errorf("the job was claimed %d times", claims)
	}
	if log := u.run("audit", "log", "--job", healthy.id); strings.Contains(log, "job.requeued") || !healthy.sleeping() {
		t.Errorf("a job that outlasted a lease was disturbed:\n%s", log)
	}
	u.run("job", "stop", healthy.id)
	healthy.awaitScriptGone()
}

func TestAFrozenWorkerThatWakesChangesNothing(t *testing.T) {
	u := newEarlyUser(t)
	blocker := u.occupy()
	frozen := u.start("", "worker")
	g := u.submitGated()
	u.openGate()
	u.check(frozen.Process.Signal(syscall.SIGSTOP))
	u.run("job", "stop", blocker.id)
	t.Parallel()
	g.succeeds()
	history := u.run("audit", "log", "--json")

	u.check(frozen.Process.Signal(syscall.SIGCONT))
	g.awaitScriptGone()
	u.check(frozen.Process.Signal(syscall.SIGTERM))
	u.check(frozen.Wait())
	if now := u.run("audit", "log", "--json"); now != history {
		t.Errorf("the worker woke and added:\n%s", strings.TrimPrefix(now, history))
	}
}

func TestTwentyRunsAtOnceShareOneServer(t *testing.T) {
	u := newEarlyUser(t)
	var runs sync.WaitGroup
	for i := range 20 {
		runs.Go(func() {
			if out := u.run("run", "--run", fmt.Sprint("echo ", i)); out != fmt.Sprintln(i) {
				t.Errorf("run %d printed %q", i, out)
			}
		})
	}
	runs.Wait()
	if done := strings.Count(u.run("job", "list"), "succeeded"); done != 20 {
		t.Errorf("%d jobs succeeded", done)
	}
	t.Parallel()
	u.eventually("the idle server exits", time.Minute, func() bool {
		_, err := os.Stat(filepath.Join(u.data, "server.json"))
		return err != nil
	})
}

func TestInterruptingRunStopsItsJob(t *testing.T) {
	u := newUser(t)
	run := u.start("begun", "run", "--run", "echo begun; sleep 600")
	u.check(run.Process.Signal(os.Interrupt))
	if _ = run.Wait(); run.ProcessState.ExitCode() != 1 || !strings.Contains(u.run("job", "list"), "stopped") {
		t.Errorf("run ended with %v, leaving\n%s", run.ProcessState, u.run("job", "list"))
	}
}

func TestAScriptIsConfined(t *testing.T) {
	u := newUser(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	u.check(err)
	defer listener.Close()
	outside := filepath.Join(u.dir, "outside")
	u.write("outside/note", "private")
	for _, dir := range []string{filepath.Dir(u.dir), u.dir, outside} {
		u.check(os.Chmod(dir, 0o777)) // so that only the sandbox stands in the way
	}
	probes := map[string]string{
		"keys":        "cat " + u.data + "/keys/admin.creds",
		"environment": "cat /proc/[0-9]*/environ | grep -q WORKERS_[O]WN",
		"write":       "echo x > " + outside + "/planted && ls " + outside + "/note",
		"listener":    fmt.Sprintf("bash -c ': > /dev/tcp/127.0.0.1/%d'", listener.Addr().(*net.TCPAddr).Port),
	}
	var script string
	for name, probe := range probes {
		script += fmt.Sprintf("if (%s) >/dev/null 2>&1; then echo %s; fi\n", probe, name)
	}
	// Unconfined, every probe gets through, which shows that each can.
	for mode, want := range map[string]int{"none": len(probes), "auto": 0} {
		run := u.command("run", "--sandbox", mode, "--run", script)
		run.Env = append(os.Environ(), "WORKERS_OWN=1")
		out, err := run.Output()
		if got := strings.Fields(string(out)); err != nil || len(got) != want {
			t.Errorf("with the sandbox %s, these got through: %v (%v)", mode, got, err)
		}
	}
}

func TestAskingForTheDefaultSandboxSuitsAServerThatHasIt(t *testing.T) {
	u := newUser(t)
	u.start("nats://", "serve", "--json")
	run := u.command("run", "--sandbox", "auto", "--run", "true")
	run.Stderr = nil
	if out, err := run.CombinedOutput(); err != nil || strings.Contains(string(out), "note:") {
		t.Errorf("%v\n%s", err, out)
	}
}
