package node

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/orchestrator/internal/core"
	"github.com/kraal/kraal/orchestrator/internal/datadir"
	"github.com/kraal/kraal/sandbox"
)

// Settings is kraal.yaml. A zero field takes its default; docs/settings.md has them all.
type Settings struct {
	Name           string      `yaml:"name"`
	Listen         string      `yaml:"listen"`
	HTTP           string      `yaml:"http"`
	ConsoleURL     string      `yaml:"console_url"`
	TLS            TLSSettings `yaml:"tls"`
	AllowPlainText bool        `yaml:"allow_plain_text"`
	MaxRate        int         `yaml:"max_rate"`

	Slots         int               `yaml:"slots"`
	ShutdownGrace userfile.Duration `yaml:"shutdown_grace"`

	MaxRunning    int                      `yaml:"max_running"`
	Agents        map[string]AgentSettings `yaml:"agents"`
	MaxUnfinished int                      `yaml:"max_unfinished"`
	MinFreeDisk   userfile.Size            `yaml:"min_free_disk"`

	Models ModelSettings `yaml:",inline"`
	Seals  SealSettings  `yaml:"seals"`

	Sandbox      string         `yaml:"sandbox"`
	Limits       sandbox.Limits `yaml:"limits"`
	Interpreters []string       `yaml:"interpreters"`
}

// AgentSettings override Settings for one agent.
type AgentSettings struct {
	MaxRunning int `yaml:"max_running"`
}

// ReadSettings reads the kraal.yaml of a data folder, if it has one. The folder
// is found as by orchestrator.Options.
func ReadSettings(data string) (s Settings, err error) {
	dir, err := datadir.Find(data)
	if err != nil {
		return s, err
	}
	text, err := os.ReadFile(dir.Settings())
	if errors.Is(err, fs.ErrNotExist) {
		return s, nil
	} else if err != nil {
		return s, problem.New(problem.Invalid, "cannot read the settings: %v", err).WithHint("check the data folder's permissions")
	}
	err = userfile.YAML(dir.Settings(), text, &s)
	for i, path := range s.Interpreters {
		if filepath.Base(path) != path && !filepath.IsAbs(path) && path[0] != '~' {
			s.Interpreters[i] = filepath.Join(string(dir), path) // a server has no working folder of its own
		}
	}
	return s, err
}

// locate returns the whole of a path in the settings, which may start at the home
// folder or at the data folder.
func (n *Node) locate(path string) (string, error) {
	if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
		home, err := os.UserHomeDir()
		if err != nil {
			return "", problem.New(problem.Invalid, "cannot find %s: %v", path, err).WithHint("give its whole path in kraal.yaml")
		}
		return filepath.Join(home, rest), nil
	} else if filepath.IsAbs(path) {
		return path, nil
	}
	return filepath.Join(string(n.dir), path), nil
}

func (s Settings) validate() error {
	least := min(s.MaxRate, s.Slots, s.MaxRunning, s.MaxUnfinished)
	for _, agent := range s.Agents {
		least = min(least, agent.MaxRunning)
	}
	if least < 0 {
		return problem.New(problem.Invalid, "slots, max_rate, max_running and max_unfinished cannot be negative").WithHint("leave one out for its default")
	}
	return nil
}

func (s Settings) rules() core.Rules {
	rules := core.Rules{MaxRunning: s.MaxRunning, MaxRunningFor: map[string]int{}, MaxUnfinished: s.MaxUnfinished}
	for name, agent := range s.Agents {
		rules.MaxRunningFor[name] = agent.MaxRunning
	}
	return rules
}

// SandboxConfig returns the sandbox's part of the settings, for a worker that
// must keep the data folder from its scripts.
func (s Settings) SandboxConfig(data string) sandbox.Config {
	return sandbox.Config{Mode: s.Sandbox, Limits: s.Limits, Interpreters: s.Interpreters, Hidden: []string{data}}
}
