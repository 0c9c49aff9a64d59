package orchestrator_test

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/kraal/kraal/orchestrator/node"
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

func TestTheClientLinksNoServerSandboxOrIndex(t *testing.T) {
	deps := string(must(exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()))
	if !strings.Contains(deps, "nats.go") {
		t.Fatalf("these are not the client's dependencies:\n%s", deps)
	}
	for _, barred := range []string{"nats-server", "kraal/sandbox", "seccomp", "internal/index", "bbolt", "internal/core", "openai", "anthropic", "modelcontextprotocol"} {
		if strings.Contains(deps, barred) {
			t.Errorf("the client links %s", barred)
		}
	}
}
