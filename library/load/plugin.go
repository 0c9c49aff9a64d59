package load

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
)

// readPlugin parses what a plugin has besides its skills.
func (c *candidate) readPlugin(skills []*skill) {
	if c.Name == "" {
		c.refuse(c.mainFile(), invalid("the plugin has no usable name").WithHint(`add "name" to its manifest`))
		return
	}
	c.readParts(skills)
	c.readServers()
	c.readWorkflow()

	if len(c.Skills)+len(c.Tools)+len(c.Roles)+len(c.Servers) == 0 && c.Workflow == nil {
		c.note(c.mainFile(), invalid("plugin %q is left out: it has no skill, tool, agent, MCP server or template", c.Name))
		c.refused = true
		return
	}
	var foreign []string
	for _, name := range []string{"agents", "commands", "hooks", "hooks.json"} {
		if n := c.dir.at(name); n != nil && n.at("openai.yaml") == nil {
			foreign = append(foreign, name)
		}
	}
	if len(foreign) > 0 {
		c.note(c.mainFile(), invalid("Kraal does not use the plugin's %s", strings.Join(foreign, ", ")))
	}
}

// readServers notes the names of the plugin's MCP servers. They are in a file
// or in the manifest, wrapped in "mcpServers" or bare.
func (c *candidate) readServers() {
	servers := c.servers.fields()
	file := c.dir.first("mcp.json", ".mcp.json")
	if c.servers.isText() && c.servers.text() != "" {
		file = c.dir.at(c.servers.text())
	}
	if file != nil {
		keys, err := readFields(file, c.dir)
		if err != nil {
			c.warn(file, 0, err)
		}
		if wrapped := keys.get("mcpServers"); wrapped.value != nil {
			keys = wrapped.fields()
		}
		servers = append(servers, keys...)
	}
	for _, server := range servers {
		if len(server.fields()) > 0 && !slices.Contains(c.Servers, server.key) {
			c.Servers = append(c.Servers, server.key)
		}
	}
}

// readWorkflow offers no template if workflow.yaml cannot be read, since jobs
// would then succeed without its checks.
func (c *candidate) readWorkflow() {
	template, file := c.dir.at(templateDir), c.dir.first("workflow.yaml", "workflow.yml")
	if template == nil && file == nil {
		return
	}
	workflow := &library.Workflow{}
	if template != nil {
		contents := &candidate{dir: template}
		if contents.measure(); !template.IsDir() {
			contents.refuse(template, invalid("it is not a folder").WithHint("replace it with one"))
		}
		if c.report = append(c.report, contents.report...); contents.refused {
			return
		}
	}
	if file != nil {
		if err := c.readSteps(file, workflow); err != nil {
			c.fail(file, 0, fmt.Errorf("the plugin has no template, because of this: %w", err))
			return
		}
	}
	c.Workflow = workflow
}

func (c *candidate) readSteps(file *node, workflow *library.Workflow) error {
	text, err := file.text(c.dir)
	if err != nil {
		return err
	}
	var written struct {
		Steps  []library.Step `yaml:"steps"`
		Checks []library.Step `yaml:"checks"`
	}
	if err := userfile.YAML(file.name, text, &written); err != nil {
		return err
	}
	workflow.Steps, workflow.Checks = written.Steps, written.Checks
	for kind, steps := range [][]library.Step{written.Steps, written.Checks} {
		for i := range steps {
			if err := c.qualifyStep(&steps[i]); err != nil {
				return fmt.Errorf("%s %d: %w", []string{"step", "check"}[kind], i+1, err)
			}
		}
	}
	return nil
}

// qualifyStep checks a step, and names the plugin's own skills in it
// canonically, so that no other package can make them ambiguous.
func (c *candidate) qualifyStep(step *library.Step) error {
	if err := step.Validate(); err != nil {
		return err
	}
	step.Skill = c.ownSkill(step.Skill)
	for i, name := range step.Skills {
		step.Skills[i] = c.ownSkill(name)
	}
	for _, k := range c.Skills {
		if k.Name == step.Skill && !c.dir.at(k.Dir).mayHold(step.Script) {
			return invalid("skill %q has no script %q", k.Name, step.Script).WithHint("give its path from the skill's folder")
		}
	}
	return nil
}

// ownSkill returns the canonical name of the package's own skill, or else name.
func (c *candidate) ownSkill(name string) string {
	if slices.ContainsFunc(c.Skills, func(k library.Skill) bool { return k.Name == c.Name+":"+name }) {
		return c.Name + ":" + name
	}
	return name
}
