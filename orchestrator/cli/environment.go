package cli

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/node"
	"github.com/kraal/kraal/sandbox"
)

// autoSandbox is the mode that an empty setting means.
const autoSandbox = "auto"

// connectForWork is connect for a command that starts jobs. They are to run
// with the user's present interpreters and settings, so it replaces an idle
// automatic server that has others, or says why it cannot.
func (a *app) connectForWork(ctx context.Context) (*orchestrator.Client, error) {
	if a.server != "" {
		if a.sandbox != "" {
			return nil, usagef("--sandbox cannot change a server elsewhere")
		}
		return a.connect()
	}
	dir, settings, err := a.settings()
	if err != nil {
		return nil, err
	}
	server, _, err := dir.Server()
	if err != nil || server == nil || server.Passive || server.Clustered || server.Environment == environment(settings) {
		return a.connect()
	}
	why := "was started by `kraal serve`"
	if server.Automatic {
		if gone, err := a.stopServer(ctx, dir, server, api.StopRequest{IfIdle: true}); problem.Is(err, problem.Forbidden) {
			why = "can be replaced only by an admin"
		} else if err != nil {
			return nil, err
		} else if gone {
			return a.connect()
		} else {
			why = "is busy with other jobs"
		}
	}
	unconfinedByChance := server.Automatic && server.Sandbox == string(sandbox.None)
	theirs := cmp.Or(server.Sandbox, autoSandbox)
	if theirs != cmp.Or(settings.Sandbox, autoSandbox) && (a.sandbox != "" || unconfinedByChance) {
		return nil, problem.New(problem.Conflict, "the server %s, and its sandbox is %q", why, theirs).
			WithHint("try again after `kraal shutdown`")
	}
	a.note("note: the server %s, so jobs get its PATH, settings and version, which differ from yours; `kraal shutdown` ends it", why)
	return a.connect()
}

// environment digests all that a server takes from where it is started.
func environment(settings node.Settings) string {
	hash := sha256.New()
	for _, variable := range slices.Sorted(slices.Values(os.Environ())) {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains([]string{"PATH", "VIRTUAL_ENV", "CONDA_PREFIX", "PYENV_VERSION", "NVM_BIN"}, name) || settings.Models.Reads(name) {
			_, _ = fmt.Fprintln(hash, variable)
		}
	}
	if self, err := os.Executable(); err == nil {
		if info, err := os.Stat(self); err == nil {
			_, _ = fmt.Fprintln(hash, node.Version(), info.Size())
		}
	}
	settings.Listen, settings.HTTP, settings.ConsoleURL, settings.Slots = "", "", "", 0 // no job can tell
	settings.Sandbox = cmp.Or(settings.Sandbox, autoSandbox)
	_, _ = fmt.Fprintln(hash, settings)
	return hex.EncodeToString(hash.Sum(nil))
}
