package load

import (
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
)

// readParts finds tools and agents by their placement, and binds them and the
// package's skills together: tools first, then skills, then agents.
func (c *candidate) readParts(skills []*skill) {
	var bases []*node
	if c.Plugin {
		bases = []*node{c.dir, c.dir.at("src/ai")}
	}
	for _, base := range bases {
		if base != c.dir || c.dir.skillFile() == nil { // or else they are that skill's
			c.readTools(base, "", library.General, base != c.dir)
		}
	}
	for _, k := range skills {
		own := c.readTools(k.dir, k.Name, library.Specified, len(k.file.name) == len("SKILLS.md"))
		k.Tools = append(own, k.Tools...)
	}
	for _, base := range bases {
		for _, dir := range base.at("ai-employees").list() {
			c.readRole(dir, skills)
		}
	}
	for _, k := range skills {
		k.Tools = c.ownTools(k.Tools)
		c.Skills = append(c.Skills, k.Skill)
	}
	slices.SortFunc(c.Skills, func(a, b library.Skill) int { return strings.Compare(a.Name, b.Name) })
	for i := range c.Roles {
		role := &c.Roles[i]
		role.Tools = c.ownTools(role.Tools)
		for j, name := range role.Skills {
			role.Skills[j] = c.ownSkill(name)
		}
		role.Skills = slices.Compact(slices.Sorted(slices.Values(role.Skills)))
	}
}

// ownTools names the package's own tools canonically. Other names stay as
// they are: they may be another package's tools, or another program's.
func (c *candidate) ownTools(names []string) []string {
	for i, name := range names {
		if c.hasTool(c.Name + ":" + name) {
			names[i] = c.Name + ":" + name
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (c *candidate) hasTool(name string) bool {
	return slices.ContainsFunc(c.Tools, func(t library.Tool) bool { return t.Name == name })
}

// readTools reads the tools/ of one folder, and returns their names. Outside
// NocoBase's layout, other files there are only the package's helpers.
func (c *candidate) readTools(holder *node, skill string, scope library.Scope, nocobase bool) (names []string) {
	for _, dir := range holder.at("tools").list() {
		file := dir.first("tool.yaml", "tool.yml")
		if file == nil {
			if nocobase {
				c.noteTypeScript(dir)
			}
			continue
		}
		tool := library.Tool{Name: c.Name + ":" + library.CleanName(dir.name), Dir: dir.from(c.dir), Scope: scope, Skill: skill}
		if err := c.readTool(file, &tool); err != nil {
			c.fail(file, 0, err)
			continue
		}
		c.Tools, names = append(c.Tools, tool), append(names, tool.Name)
	}
	return names
}

func (c *candidate) readTool(file *node, tool *library.Tool) error {
	keys, err := readFields(file, c.dir)
	if err != nil {
		return err
	}
	c.checkKeys(file, keys, append(schemaKeys(), "name", "description", "script", "permission", "scope"))
	if _, err := toolSpec(keys); err != nil {
		return err
	}
	tool.Script = path.Clean(keys.get("script").text())
	switch {
	case !fs.ValidPath(tool.Script) || !file.parent.mayHold(tool.Script):
		return invalid("the tool's script %q is not a file in its folder", keys.get("script").text()).WithHint(`name one, as in "script: run.py"`)
	case strings.HasSuffix(tool.Name, ":") || !utf8.ValidString(tool.Dir) || c.hasTool(tool.Name):
		return invalid("the tool's name %q is unusable or taken", file.parent.name).WithHint("rename its folder")
	}
	permissions := keys.all("permission")
	tool.Allow = len(permissions) > 0
	for _, f := range permissions {
		if f.word() != "allow" && f.word() != "ask" {
			c.warn(file, f.line, f.unreadable("ask or allow", "each call needs approval"))
		}
		tool.Allow = tool.Allow && f.word() == "allow"
	}
	for i, f := range keys.all("scope") {
		scope := library.Scope(f.word())
		if scope != library.General && scope != library.Specified && scope != library.Custom || i > 0 && scope != tool.Scope {
			c.warn(file, f.line, f.unreadable("one of general, specified and custom", "only an operator can give it to an agent"))
			tool.Scope = library.Custom
			break
		}
		tool.Scope = scope
	}
	return nil
}

// schemaKeys are the names that model providers and MCP give a tool's schema.
func schemaKeys() []string { return []string{"parameters", "arguments", "schema", "input_schema"} }

// ToolSpec is what a model is told of a tool.
type ToolSpec struct {
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters"` // a JSON Schema for an object
}

func toolSpec(keys fields) (*ToolSpec, error) {
	spec := &ToolSpec{Description: keys.get("description").text()}
	if spec.Description == "" {
		return nil, invalid("the tool has no description").WithHint(`add "description:", saying what it does and when to call it`)
	}
	var schema map[string]any
	var err error
	if f := keys.get(schemaKeys()...); f.value != nil {
		err = f.value.Decode(&schema)
	}
	if schema == nil {
		schema = map[string]any{}
	}
	if schema["type"] == nil {
		schema["type"] = "object"
	}
	if err == nil {
		spec.Parameters, err = json.Marshal(schema)
	}
	if err != nil || schema["type"] != "object" {
		return nil, invalid("the tool's parameters are not a JSON Schema for an object").WithHint(`start with "type: object" and "properties:"`)
	}
	return spec, nil
}

// readRole reads one entry of ai-employees/. Skills and tools in its folder
// are bound to it, and are no other agent's unless they say so.
func (c *candidate) readRole(dir *node, skills []*skill) {
	file, prompt := dir.first("agent.yaml", "agent.yml"), dir.at("prompt.md")
	c.noteTypeScript(dir)
	role := library.Role{Agent: dir.name, Tools: c.readTools(dir, "", library.Specified, true)}
	for _, k := range skills {
		if k.dir.within(dir) {
			k.Scope, role.Skills = cmp.Or(k.Scope, library.Specified), append(role.Skills, k.Name)
		}
	}
	if file == nil && prompt == nil && len(role.Skills)+len(role.Tools) == 0 {
		return
	}
	if err := library.ValidateAgent(role.Agent); err != nil {
		c.fail(dir, 0, err)
		return
	}
	if prompt != nil {
		if _, err := prompt.text(c.dir); err != nil {
			c.fail(prompt, 0, err)
			return
		}
		role.Prompt = prompt.from(c.dir)
	}
	if file != nil {
		keys, err := readFields(file, c.dir)
		if err != nil {
			c.fail(file, 0, err)
			return
		}
		c.checkKeys(file, keys, []string{"name", "description", "nickname", "model", "skills", "tools"})
		role.Nickname, role.Model = library.Clip(keys.get("nickname").text(), maxItem), library.Clip(keys.get("model").text(), maxItem)
		role.Skills = append(role.Skills, keys.get("skills").list()...)
		role.Tools = append(role.Tools, keys.get("tools").list()...)
	}
	c.Roles = append(c.Roles, role)
}

func (c *candidate) checkKeys(file *node, keys fields, known []string) {
	for _, f := range keys {
		if len(fields{f}.all(known...)) > 0 {
			continue
		}
		hint := "the keys here are " + strings.Join(known, ", ")
		if near := userfile.Suggest(f.key, known); near != "" {
			hint = `did you mean "` + near + `"?`
		}
		c.warn(file, f.line, invalid("unknown key %.60q is ignored", f.key).WithHint("%s", hint))
	}
}

// noteTypeScript says that a definition in NocoBase's form, a .ts file or a
// folder with an index.ts, is left out.
func (c *candidate) noteTypeScript(n *node) {
	if n = cmp.Or(n.at("index.ts"), n); path.Ext(n.name) == ".ts" {
		c.add(Warning, Warning, n, 0, invalid("left out: a TypeScript definition needs NocoBase to run").
			WithHint("define a tool in tools/NAME/tool.yaml, and an agent in ai-employees/NAME/agent.yaml"))
	}
}
