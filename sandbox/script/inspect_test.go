package script

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestInspect(t *testing.T) {
	needs, warnings := Inspect(fstest.MapFS{
		"mcp.json":                    {Data: []byte(`{"db": {"command": "${PLUGIN_ROOT}/db", "env": {"KEY": "${DB_KEY}"}}}`)},
		"skills/s/a.py":               {},
		"skills/s/agents/openai.yaml": {Data: []byte(`dependencies: {tools: [{type: mcp, value: m, url: "https://MCP.example.com/x", bearer_token_env_var: M}]}`)},
		"skills/s/skill.runtime.json": {Data: []byte("\ufeff" + `{"network": ["b.example.com"], "secrets": ["T"],
			"scripts": {"a.py": {"network": ["a.example.com", "b.example.com"], "path_args": [0, "-i"]}}}`)},
	}, "skills/s")
	equal(t, needs, Needs{Hosts: []string{"a.example.com", "b.example.com", "mcp.example.com"}, Secrets: []string{"DB_KEY", "M", "T"}})
	equal(t, warnings, nil)
}

func TestOtherShapesAreWarnedOf(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{runtimeName, `{"secrets": ["T"], "working_dirs": "skill"}`, "working_dir"},
		{runtimeName, `{"working_dir": "home"}`, "not a working folder"},
		{runtimeName, `{"timeout": 60}`, "60"},
		{runtimeName, `{"failure_pattern": "(?!x)"}`, "failure_pattern"},
		{runtimeName, `{"output_patterns": ["../*"]}`, "output_patterns"},
		{runtimeName, `{"network": ["https://example.com"]}`, "not a host"},
		{runtimeName, `{"scripts": {"a.py": {"path_args": ["input"]}}}`, `under "a.py"`},
		{runtimeName, `{"scripts": {"b.py": {}}}`, `no script "b.py"`},
		{runtimeName, `[1`, runtimeName},
		{manifestName, `{"name": "an extension"}`, "name"},
		{manifestName, `{"outputs": [{"path": "/etc/passwd"}]}`, "not a path in the workspace"},
		{"agents/openai.yaml", `dependencies: {tools: [{type: mcp, value: m}]}`, "url or a command"},
	} {
		needs, warnings := Inspect(fstest.MapFS{c.file: {Data: []byte(c.text)}, "a.py": {}}, ".")
		equal(t, needs, Needs{})
		if len(warnings) != 1 || warnings[0].Path != c.file || !strings.Contains(warnings[0].Message, c.want) {
			t.Errorf("%s: got %q, want a warning with %q", c.text, warnings, c.want)
		}
	}
}
