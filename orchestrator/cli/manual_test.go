package cli_test

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/cli"
	"github.com/kraal/kraal/orchestrator/internal/clustertest"
	"github.com/kraal/kraal/orchestrator/node"
)

// The manual's stand-ins for a job's id and for the digest of csv-tools.
const someJob, someVersion = "3f2a9c1e", "4be1c09a"

func TestManualNamesOnlyRealCommands(t *testing.T) {
	t.Parallel()
	for _, p := range readManual(t) {
		check := func(script string, whole bool) {
			for _, args := range cli.Calls(script) {
				if _, err := cli.Parse(args, whole); err != nil {
					t.Errorf("%s: kraal %s: %v", p.path, strings.Join(args, " "), err)
				}
			}
		}
		for _, b := range p.blocks {
			if b.language == "sh" || b.language == "console" {
				check(b.text, true)
			}
		}
		for _, span := range p.spans {
			check(span, false)
		}
	}
}

func TestManualLinksLeadSomewhere(t *testing.T) {
	t.Parallel()
	pages := readManual(t)
	for _, p := range pages {
		for _, link := range p.links {
			if strings.Contains(link, "://") {
				continue
			}
			file, anchor, _ := strings.Cut(link, "#")
			target := p.path
			if file != "" {
				target = filepath.Join(filepath.Dir(p.path), file)
			}
			if _, err := os.Stat(target); err != nil {
				t.Errorf("%s: %v", p.path, err)
			} else if anchor != "" && !slices.Contains(pages[target].anchors, anchor) {
				t.Errorf("%s: %s has no heading #%s", p.path, target, anchor)
			}
		}
		if name, isDoc := strings.CutPrefix(p.path, repository+"/docs/"); isDoc && !slices.Contains(pages[repository+"/README.md"].links, "docs/"+name) {
			t.Errorf("the README does not list %s", name)
		}
	}
}

// TestManualRuns follows each page from the top, in a folder with a checkout's docs
// and examples. docs/contributing.md says what the word after a block's language means.
func TestManualRuns(t *testing.T) {
	t.Parallel()
	for _, p := range readManual(t) {
		t.Run(strings.TrimPrefix(p.path, repository+"/"), func(t *testing.T) {
			t.Parallel()
			u := user{T: t, dir: t.TempDir()}
			u.data = filepath.Join(u.dir, ".local/share/kraal") // the default, since dir is its home
			var script strings.Builder
			for _, b := range p.blocks {
				script.WriteString(u.translate(b))
			}
			if script.Len() > 0 {
				u.follow(script.String())
			}
		})
	}
}

// translate returns the shell that plays a block.
func (u user) translate(b block) string {
	switch {
	case b.label == "unrun":
	case b.label == "kraal.yaml":
		dir := u.TempDir()
		u.check(os.WriteFile(filepath.Join(dir, b.label), []byte(b.text), 0o600))
		_, err := node.ReadSettings(dir)
		u.check(err)
	case b.label != "":
		return "mkdir -p $(dirname " + b.label + ")\ncat > " + b.label + " <<'END'\n" + b.text + "END\n"
	case b.language == "sh":
		return b.text
	case b.language == "console":
		var script string
		for _, exchange := range strings.Split("\n"+b.text, "\n$ ")[1:] {
			command, output, _ := strings.Cut(strings.TrimSuffix(exchange, "\n")+"\n", "\n")
			command = strings.Replace(command, "go run ./cmd/kraal", "kraal", 1)
			script += "{ " + command + "\n} 2>&1 | blur > .got\nblur <<'END' | diff - .got\n" + output + "END\n"
		}
		return script
	}
	return ""
}

// prelude makes the first failure end a page. blur hides what differs from one run
// to the next: ids, digests, counts, times, and the widths of columns.
const prelude = `set -eu -o pipefail
trap 'echo "failed: $BASH_COMMAND"' ERR
blur() { sed -E 's/[0-9a-f]{8,}|[0-9][0-9.]*(ms|s)?/N/g; s/ +/ /g'; }
`

func (u user) follow(script string) {
	for _, program := range []string{"bash", "python3", "curl", "jq", "openssl"} {
		needed := program == "bash" || strings.Contains(script, program+" ") || program == "python3" && strings.Contains(script, ".py")
		if _, err := exec.LookPath(program); needed && err != nil {
			u.Skipf("the page needs %s", program)
		}
	}
	u.Cleanup(func() { u.run("shutdown") })
	for _, dir := range []string{"docs", "examples"} {
		u.check(os.CopyFS(filepath.Join(u.dir, dir), os.DirFS(filepath.Join(repository, dir))))
	}
	if strings.Contains(script, someJob) || strings.Contains(script, someVersion) {
		var result struct{ Added []library.SkillInfo }
		u.check(json.Unmarshal([]byte(u.run("library", "add", "examples/skills/csv-tools", "--json")), &result))
		job := u.job("run", "--run", "echo 42 > answer.txt")
		script = strings.NewReplacer(someJob, api.ShortID(job.ID), someVersion, result.Added[0].Digest[:8]).Replace(script)
	}
	free := clustertest.Plan(u.T)
	script = strings.NewReplacer("127.0.0.1:8080", free[0].Listen, "https://hooks.example.com", "http://"+free[1].Listen).Replace(script)

	ctx, cancel := context.WithTimeout(u.Context(), 2*time.Minute)
	defer cancel()
	log, err := os.Create(filepath.Join(u.TempDir(), "log")) // not a pipe, which a server in the background would hold open
	u.check(err)
	defer log.Close()
	shell := exec.CommandContext(ctx, "bash", "-c", prelude+script)
	shell.Dir, shell.Stdout, shell.Stderr = u.dir, log, log
	shell.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + u.dir}
	if err := shell.Run(); err != nil {
		output, _ := os.ReadFile(log.Name())
		u.Errorf("%v\n%s", err, output)
	}
}
