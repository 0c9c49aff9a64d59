package cli_test

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kraal/kraal/orchestrator/cli"
	"github.com/kraal/kraal/orchestrator/extension/bundled"
	"github.com/kraal/kraal/orchestrator/node"
)

func TestMain(m *testing.M) {
	node.Init()
	// These tests spend much of their time waiting, for other processes and for the disk.
	_ = flag.Set("test.parallel", fmt.Sprint(runtime.GOMAXPROCS(0)+3))
	testscript.Main(m, map[string]func(){"kraal": func() { cli.Main(bundled.Extensions()...) }, "nats-server": natsServer})
}

// TestScripts plays each file in testdata as a user would, on a data folder of
// its own with no server started. $REPO is the repository's root.
func TestScripts(t *testing.T) {
	t.Parallel()
	repo, err := filepath.Abs("../..")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			data := filepath.Join(env.WorkDir, ".data")
			env.Setenv("KRAAL_DATA", data)
			env.Setenv("REPO", repo)
			env.Defer(func() { _ = exec.Command("kraal", "shutdown", "--data", data).Run() })
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"status": status, "pick": pick, "has": has},
	})
}

// status N PROGRAM ARG... runs a program that must exit with status N.
func status(ts *testscript.TestScript, _ bool, args []string) {
	err := ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || strconv.Itoa(exit.ExitCode()) != args[0] {
		ts.Fatalf("want exit status %s; got %v", args[0], err)
	}
}

// pick VAR PATH sets a variable to a part of the JSON on stdout.
func pick(ts *testscript.TestScript, _ bool, args []string) { ts.Setenv(args[0], lookUp(ts, args[1])) }

// has PATH=VALUE... checks parts of the JSON on stdout.
func has(ts *testscript.TestScript, _ bool, args []string) {
	for _, arg := range args {
		path, want, _ := strings.Cut(arg, "=")
		if got := strings.TrimSpace(lookUp(ts, path)); got != want {
			ts.Fatalf("%s is %q, not %q", path, got, want)
		}
	}
}

// lookUp follows a path such as steps.0.stdout, in which len is a list's length.
func lookUp(ts *testscript.TestScript, path string) string {
	var value any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &value))
	for key := range strings.SplitSeq(path, ".") {
		found := false
		switch v := value.(type) {
		case map[string]any:
			value, found = v[key]
		case []any:
			if i, err := strconv.Atoi(key); err == nil && i < len(v) {
				value, found = v[i], true
			} else if key == "len" {
				value, found = len(v), true
			}
		}
		if !found {
			ts.Fatalf("the output has no %s", path)
		}
	}
	return fmt.Sprint(value)
}
