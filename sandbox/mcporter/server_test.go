package mcporter

import (
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

func TestDeclared(t *testing.T) {
	const plugin = `{"db": {"command": "db", "enabled_tools": ["read", "write"], "disabled_tools": ["drop"]}}`
	simple := []Server{{Name: "a", Command: "run"}}
	for name, c := range map[string]struct {
		files  map[string]string
		want   []Server
		warned []string
	}{
		"wrapped":            {files: map[string]string{".mcp.json": `{"$schema": "x", "mcpServers": {"a": {"command": "run", "note": 1}}}`}, want: simple},
		"bare":               {files: map[string]string{"mcp.json": `{"$schema": "x", "a": {"command": "run"}}`}, want: simple},
		"in the manifest":    {files: map[string]string{".claude-plugin/plugin.json": `{"mcpServers": {"a": {"command": "run"}}}`}, want: simple},
		"named by it":        {files: map[string]string{"plugin.json": `{"mcpServers": "./x.json"}`, "x.json": `{"a": {"command": "run"}}`}, want: simple},
		"one bad among good": {files: map[string]string{"mcp.json": `{"a": {"command": "run"}, "b": {"args": 1}, "c": {}}`}, want: simple, warned: []string{"mcp.json", "mcp.json"}},
		"both filters apply": {
			files: map[string]string{"mcp.json": plugin, "s/agents/openai.yaml": `
dependencies: {tools: [{type: cli, value: gh}, {type: mcp, value: db, enabled_tools: [read, admin], disabled_tools: [x]}]}`},
			want: []Server{{Name: "db", Command: "db", Enabled: []string{"read"}, Disabled: []string{"x", "drop"}}},
		},
		"an empty list enables nothing": {
			files: map[string]string{"s/agents/openai.yaml": `dependencies: {tools: [{type: mcp, value: a, command: run, enabled_tools: []}]}`},
			want:  []Server{{Name: "a", Type: "mcp", Command: "run", Enabled: []string{}}},
		},
		"an unreadable filter leaves no server": {
			files:  map[string]string{"mcp.json": plugin, "s/agents/openai.yaml": `dependencies: {tools: [{type: mcp, value: db, disabled_tools: write}]}`},
			warned: []string{"s/agents/openai.yaml"},
		},
	} {
		pkg := fstest.MapFS{}
		for path, text := range c.files {
			pkg[path] = &fstest.MapFile{Data: []byte(text)}
		}
		var warned []string
		got := Declared(pkg, "s", func(path string, _ error) { warned = append(warned, path) })
		if diff := cmp.Diff(c.want, got) + cmp.Diff(c.warned, warned); diff != "" {
			t.Errorf("%s: -want +got:\n%s", name, diff)
		}
	}
}
