// Package mcporter lets scripts call the MCP servers that their skill declares,
// with the commands of the mcporter program.
//
// It has two halves. [Main] runs inside the sandbox and only passes a request
// on. A [Broker] runs in the worker, where a script cannot reach it: it holds
// the sessions and the credentials, and applies the tool filters.
package mcporter

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"syscall"

	"gopkg.in/yaml.v3"

	"github.com/kraal/kraal/internal/userfile"
)

// Server is an MCP server as a package declares it. It has a URL or a Command.
// Its text may hold ${NAME} and ${NAME:-default}.
type Server struct {
	Name      string `yaml:"value"`
	Type      string `yaml:"type"`
	Transport string `yaml:"transport"`

	URL     string            `yaml:"url"`
	Headers map[string]string `yaml:"headers"`
	Bearer  string            `yaml:"bearer_token_env_var"` // the name of a secret

	Command string            `yaml:"command"`
	Args    []string          `yaml:"args"`
	Env     map[string]string `yaml:"env"`
	Cwd     string            `yaml:"cwd"`

	Enabled  []string `yaml:"enabled_tools"` // nil for all
	Disabled []string `yaml:"disabled_tools"`
}

func (s Server) allows(tool string) bool {
	return (s.Enabled == nil || slices.Contains(s.Enabled, tool)) && !slices.Contains(s.Disabled, tool)
}

// Secrets returns the names of the secrets that s refers to, sorted.
func (s Server) Secrets() []string {
	var names []string
	if s.Bearer != "" {
		names = append(names, s.Bearer)
	}
	texts := slices.Concat([]string{s.URL, s.Command, s.Cwd}, s.Args, slices.Collect(maps.Values(s.Headers)), slices.Collect(maps.Values(s.Env)))
	for _, text := range texts {
		expand(text, func(name, _ string, _ bool) string {
			if !isRootVariable(name) {
				names = append(names, name)
			}
			return ""
		})
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func isRootVariable(name string) bool { return name == "PLUGIN_ROOT" || name == "CLAUDE_PLUGIN_ROOT" }

// expand replaces each ${NAME} and ${NAME:-default}. Unlike os.Expand it leaves
// $NAME alone, which may be meant for a shell.
func expand(text string, value func(name, fallback string, optional bool) string) string {
	var out strings.Builder
	for {
		before, rest, opened := strings.Cut(text, "${")
		inside, after, closed := strings.Cut(rest, "}")
		if !opened || !closed {
			return out.String() + text
		}
		out.WriteString(before + value(strings.Cut(inside, ":-")))
		text = after
	}
}

// Declared returns the servers of the skill in the folder dir of a package,
// sorted by name: the plugin's, and those of the skill's agents/openai.yaml.
// It tells warn of each file or server that it has to leave out.
func Declared(pkg fs.FS, dir string, warn func(path string, err error)) []Server {
	servers := pluginServers(pkg, warn)

	name := path.Join(dir, "agents/openai.yaml")
	var file struct {
		Dependencies struct{ Tools []Server }
	}
	if err := decodeFile(pkg, name, &file); err != nil {
		warn(name, err)
		return nil // it may hold filters for the plugin's servers
	}
	for _, s := range file.Dependencies.Tools {
		if s.Type != "mcp" {
			continue
		}
		if s = s.narrowing(servers[s.Name]); s.check() != nil {
			warn(name, s.check())
			delete(servers, s.Name)
		} else {
			servers[s.Name] = s
		}
	}
	return slices.SortedFunc(maps.Values(servers), func(a, b Server) int { return cmp.Compare(a.Name, b.Name) })
}

// narrowing combines a skill's declaration with the plugin's of the same name.
// The skill's address wins if it gives one, and both filters apply.
func (s Server) narrowing(plugin Server) Server {
	merged := s
	if s.URL == "" && s.Command == "" && plugin.Name != "" {
		merged = plugin
		merged.Bearer = cmp.Or(s.Bearer, plugin.Bearer)
	}
	merged.Enabled, merged.Disabled = plugin.Enabled, slices.Concat(s.Disabled, plugin.Disabled)
	if s.Enabled != nil {
		merged.Enabled = slices.DeleteFunc(slices.Clone(s.Enabled), func(tool string) bool { return !plugin.allows(tool) })
	}
	return merged
}

func (s Server) check() error {
	switch {
	case s.Name == "":
		return errors.New("an MCP server has no name")
	case (s.URL == "") == (strings.TrimSpace(s.Command) == ""):
		return fmt.Errorf("the MCP server %q needs either a url or a command", s.Name)
	}
	return nil
}

// pluginServers reads the usual files at a package's root, and then whatever a
// manifest gives under mcpServers: servers, a file's name, or a list of names.
func pluginServers(pkg fs.FS, warn func(string, error)) map[string]Server {
	servers := map[string]Server{}
	add := func(file string, declared map[string]yaml.Node) {
		if wrapped, ok := declared["mcpServers"]; ok {
			if declared = nil; wrapped.Decode(&declared) != nil {
				warn(file, errors.New("mcpServers must map names to servers"))
			}
		}
		for _, name := range slices.Sorted(maps.Keys(declared)) {
			var s Server
			if node := declared[name]; node.Kind != yaml.MappingNode {
				continue // such as $schema
			} else if err := node.Decode(&s); err != nil {
				warn(file, oneLine(err))
			} else if s.Name = name; s.check() != nil {
				warn(file, s.check())
			} else {
				servers[name] = s
			}
		}
	}

	files := []string{".mcp.json", "mcp.json"}
	for _, name := range []string{".claude-plugin/plugin.json", ".codex-plugin/plugin.json", "plugin.json"} {
		var manifest struct {
			Servers yaml.Node `yaml:"mcpServers"`
		}
		if decodeFile(pkg, name, &manifest) != nil {
			continue // the library's loader reports a bad manifest
		}
		if manifest.Servers.Kind == yaml.MappingNode {
			add(name, map[string]yaml.Node{"mcpServers": manifest.Servers})
			continue
		}
		for _, node := range append(manifest.Servers.Content, &manifest.Servers) {
			if file := path.Clean(node.Value); node.Value != "" && !slices.Contains(files, file) {
				files = append(files, file)
			}
		}
	}
	for _, name := range files {
		var declared map[string]yaml.Node
		if err := decodeFile(pkg, name, &declared); err != nil {
			warn(name, err)
			continue
		}
		add(name, declared)
	}
	return servers
}

// decodeFile reads a file that may be absent. These formats belong to other
// tools, so keys that mean nothing here are passed over.
func decodeFile(pkg fs.FS, name string, v any) error {
	data, err := fs.ReadFile(pkg, name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	node, err := userfile.Parse(path.Base(name), data)
	if err != nil {
		return err
	}
	return oneLine(node.Decode(v))
}

func oneLine(err error) error {
	if mismatch, ok := errors.AsType[*yaml.TypeError](err); ok {
		return errors.New(mismatch.Errors[0])
	}
	return err
}
