package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
)

// userPath is something that users do. It is walked at its size, and at a tenth of that.
type userPath struct {
	name string
	size int
	unit string
	walk func(u *user, size int)
}

// comparePaths times what users do through the binary, each beside a plainer way
// to do much the same.
func comparePaths(ctx context.Context, args []string) (err error) {
	var p plan
	flags := flag.NewFlagSet("paths", flag.ContinueOnError)
	only := flags.String("only", "", "walk only these `paths`, separated by commas")
	binary := flags.String("kraal", "", "measure this `binary`, and build none")
	if err := flags.Parse(args); err != nil {
		return err
	}
	paths := allPaths()
	if *only != "" {
		paths = nil
		for name := range strings.SplitSeq(*only, ",") {
			i := slices.IndexFunc(allPaths(), func(path userPath) bool { return path.name == name })
			if i < 0 {
				return fmt.Errorf("there is no path %q; README.md lists them", name)
			}
			paths = append(paths, allPaths()[i])
		}
	}
	if p.Root, err = os.MkdirTemp("", "kraal-bench-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(p.Root)) }()
	if err := p.prepareWith(ctx, *binary); err != nil {
		return err
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "PATH\tSIZES\tKRAAL, MS\tBASELINE\tKRAAL ×10\tBASELINE ×10\tGROWTH\tTHE BASELINE")
	defer func() { err = errors.Join(err, table.Flush()) }()
	for _, path := range paths {
		var timings [2][]timing
		for i, size := range []int{path.size / 10, path.size} {
			began := time.Now()
			u := &user{ctx: ctx, trial: &trial{plan: p, dir: filepath.Join(p.Root, "user")}}
			if u.check(os.Mkdir(u.dir, 0o755)) {
				path.walk(u, size)
			}
			if err := errors.Join(u.err, u.stopAll(), os.RemoveAll(u.dir)); err != nil {
				return fmt.Errorf("%s, %d %s: %w", path.name, size, path.unit, err)
			}
			timings[i] = u.timings
			fmt.Fprintf(os.Stderr, "%s, %d %s: walked in %.0f s\n", path.name, size, path.unit, time.Since(began).Seconds())
		}
		for i, small := range timings[0] {
			large := timings[1][i]
			fmt.Fprintf(table, "%s: %s\t%d, %d %s\t%s\t%s\t%s\t%s\t%.1f\t%s\n", path.name, small.name, path.size/10, path.size, path.unit,
				figure(small.kraal), figure(small.value), figure(large.kraal), figure(large.value), large.kraal/small.kraal, small.baseline.name)
		}
	}
	return nil
}

// prepareWith is prepare, unless it is given a binary to measure.
func (p *plan) prepareWith(ctx context.Context, binary string) error {
	if binary == "" {
		return p.prepare(ctx)
	}
	binary, err := filepath.Abs(binary)
	return errors.Join(err, os.Chmod(p.Root, 0o711), os.Symlink(binary, p.binary()), writePlugin(p.plugin()))
}

// user works in a folder with a server of their own. After the first error, which
// is kept, nothing more is run.
type user struct {
	*trial
	ctx     context.Context
	err     error
	timings []timing

	client     *orchestrator.Client
	url, token string
	toMCP      *json.Encoder
	fromMCP    *json.Decoder
}

type timing struct {
	name  string
	kraal float64
	baseline
}

type baseline struct {
	name  string
	value float64
}

func (u *user) check(err error) bool {
	if u.err == nil {
		u.err = err
	}
	return u.err == nil
}

func (u *user) expect(what string, got, want any) {
	if got != want {
		u.check(fmt.Errorf("%s is %.200v, not %v", what, got, want))
	}
}

func (u *user) note(name string, kraal float64, against baseline) {
	u.timings = append(u.timings, timing{name, kraal, against})
}

// time returns the median time of work, in milliseconds.
func (u *user) time(repeats int, work func()) float64 {
	times := make([]float64, repeats)
	for i := range times {
		if start := time.Now(); u.err == nil {
			work()
			times[i] = milliseconds(time.Since(start))
		}
	}
	return median(times)
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }

func (u *user) data() string { return filepath.Join(u.dir, "data") }

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.CommandContext(u.ctx, args[0], args[1:]...)
	cmd.Dir, cmd.Env = u.dir, append(os.Environ(), "KRAAL_DATA="+u.data())
	return cmd
}

// exec returns what a program prints.
func (u *user) exec(args ...string) string {
	if u.err != nil {
		return ""
	}
	var stderr strings.Builder
	cmd := u.command(args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		u.check(fmt.Errorf("%.200q: %w: %.500s%.500s", args, err, stderr.String(), out))
	}
	return strings.TrimSpace(string(out))
}

func (u *user) sh(script string) string { return u.exec("bash", "-ec", script) }

func (u *user) kraal(args ...string) string { return u.exec(append([]string{u.binary()}, args...)...) }

// start runs `kraal serve`, under the wrapper if one is given, and warms its sandbox.
func (u *user) start(wrapper ...string) {
	cmd := u.command(append(wrapper, u.binary(), "serve", "--json", "--http", "127.0.0.1:0")...)
	cmd.Cancel = nil // stopAll ends it
	stdout, err := u.serve(cmd, nil)
	var ready struct{ HTTP string }
	if !u.check(err) || !u.check(json.NewDecoder(stdout).Decode(&ready)) {
		return
	}
	if u.client, err = orchestrator.Connect(orchestrator.Options{Data: u.data()}); u.check(err) {
		u.onStop(func() error { u.client.Close(); return nil })
	}
	u.url, u.token = ready.HTTP, u.kraal("token", "create", "default")
	u.job(api.Request{Steps: steps(1, ":")})
}

func steps(n int, run string) []api.Step { return slices.Repeat([]api.Step{{Run: run}}, n) }

// job runs a job to its success through the Go client, which speaks NATS.
func (u *user) job(request api.Request) (job api.Job) {
	if u.err != nil {
		return job
	}
	job, err := u.client.Submit(u.ctx, request)
	if u.check(err) {
		job, err = u.client.Wait(u.ctx, job.ID)
	}
	if u.check(err) && job.Status != api.Succeeded {
		u.check(fmt.Errorf("a job is %s: %w", job.Status, job.Error))
	}
	return job
}

// http copies the reply to a request to w.
func (u *user) http(method, path, body string, w io.Writer) {
	request, err := http.NewRequestWithContext(u.ctx, method, u.url+path, strings.NewReader(body))
	if !u.check(err) {
		return
	}
	request.Header.Set("Authorization", "Bearer "+u.token)
	if reply, err := http.DefaultClient.Do(request); u.check(err) {
		_, err = io.Copy(w, reply.Body)
		u.check(errors.Join(err, reply.Body.Close()))
		u.expect("the status of "+path, reply.StatusCode/100*100, http.StatusOK)
	}
}

// startMCP begins a session with `kraal mcp`.
func (u *user) startMCP() {
	cmd := u.command(u.binary(), "mcp")
	stdin, inErr := cmd.StdinPipe()
	stdout, outErr := cmd.StdoutPipe()
	if !u.check(errors.Join(inErr, outErr)) || !u.check(cmd.Start()) {
		return
	}
	u.onStop(func() error { return errors.Join(stdin.Close(), cmd.Wait()) })
	u.toMCP, u.fromMCP = json.NewEncoder(stdin), json.NewDecoder(bufio.NewReader(stdout))
	u.askMCP("initialize", object{"protocolVersion": "2025-06-18", "capabilities": object{}, "clientInfo": object{"name": "bench", "version": "1"}})
	u.check(u.toMCP.Encode(object{"jsonrpc": "2.0", "method": "notifications/initialized"}))
}

type object = map[string]any

func (u *user) askMCP(method string, params object) {
	var reply struct{ Result, Error json.RawMessage }
	if u.err != nil || !u.check(u.toMCP.Encode(object{"jsonrpc": "2.0", "id": time.Now().String(), "method": method, "params": params})) {
		return
	}
	for u.err == nil && reply.Result == nil && reply.Error == nil { // anything else is a notification
		u.check(u.fromMCP.Decode(&reply))
	}
	if reply.Error != nil || bytes.Contains(reply.Result, []byte(`"isError":true`)) {
		u.check(fmt.Errorf("MCP refuses %v: %s%s", params, reply.Error, reply.Result))
	}
}

func (u *user) tool(name string, arguments object) {
	u.askMCP("tools/call", object{"name": name, "arguments": arguments})
}
