// Package library holds the rules of the Agent Library: which packages are
// installed, which version of each an agent uses, what is on for it, and what
// it has been granted and taught.
//
// It does no I/O and reads no clock. A [Command] decides events from a [State]
// and never changes it; [State.Apply] is the only writer. Queries answer with
// the API's reply types. The state holds only what was set, so it grows with
// packages plus settings, never with agents times skills.
//
// Wherever an agent is named, "" stands for everyone: the global setting in a
// command, and an agent with no settings of its own in a query.
package library

import (
	"slices"
	"strings"

	"github.com/kraal/kraal/workspace"
)

// Package is one version of what is installed as a unit: a plugin, or a skill
// that stands alone. A plugin's skills, tools and template share its digest.
type Package struct {
	Name   string `json:"name"`
	Source string `json:"source"` // where it was added from; a new version must come from the same place
	Digest string `json:"digest"`

	Plugin      bool   `json:"plugin,omitempty"`
	Description string `json:"description,omitempty"` // a plugin's
	Off         bool   `json:"off,omitempty"`         // the plugin's own default

	Pack workspace.Pack `json:"pack,omitzero"`
	Root string         `json:"root,omitempty"` // the package's folder in Pack

	Skills   []Skill   `json:"skills,omitempty"` // sorted by name
	Tools    []Tool    `json:"tools,omitempty"`
	Roles    []Role    `json:"roles,omitempty"`
	Servers  []string  `json:"servers,omitempty"` // the names of its MCP servers
	Workflow *Workflow `json:"workflow,omitempty"`
}

// Skill is what a skill's frontmatter says. Its body stays in the pack.
type Skill struct {
	Name        string   `json:"name"` // canonical: "plugin:skill" in a plugin
	Description string   `json:"description"`
	Dir         string   `json:"dir"`               // its folder below the package's; "." if the same
	Content     string   `json:"content,omitempty"` // in a plugin, a digest of Dir alone
	Off         bool     `json:"off,omitempty"`     // default_enabled: false
	Surface     Surface  `json:"surface,omitempty"`
	RecallOnly  bool     `json:"recall_only,omitempty"`
	Platforms   []string `json:"platforms,omitempty"` // GOOS values; none means all
	Category    string   `json:"category,omitempty"`
	Tags        []string `json:"tags,omitempty"`
	Title       string   `json:"title,omitempty"` // from its introduction
	Scope       Scope    `json:"scope,omitempty"`
	Tools       []string `json:"tools,omitempty"` // bound to it
}

// Surface is where a skill is used.
type Surface string

// The surfaces.
const (
	Anywhere Surface = ""
	Main     Surface = "main"
	Job      Surface = "background_job"
	Nowhere  Surface = "none" // of a skill whose ankole-runtime cannot be read
)

// Scope says which agents have a skill or tool without a setting.
type Scope string

// The scopes. The zero Scope of a skill is General.
const (
	General   Scope = "general"   // every agent
	Specified Scope = "specified" // where a skill or a role binds it
	Custom    Scope = "custom"    // where an operator adds it
)

// Tool is a script that a model may call. Its description and the schema of
// its arguments stay in the pack, in Dir/tool.yaml.
type Tool struct {
	Name   string `json:"name"` // canonical: "package:tool"
	Dir    string `json:"dir"`
	Script string `json:"script"`          // below Dir
	Allow  bool   `json:"allow,omitempty"` // it runs without a person's approval
	Scope  Scope  `json:"scope"`
	Skill  string `json:"skill,omitempty"` // the skill whose folder holds it
}

// Role is an agent as a plugin defines it.
type Role struct {
	Agent    string   `json:"agent"`
	Nickname string   `json:"nickname,omitempty"`
	Model    string   `json:"model,omitempty"`
	Prompt   string   `json:"prompt,omitempty"` // a file below the package's folder
	Skills   []string `json:"skills,omitempty"`
	Tools    []string `json:"tools,omitempty"`
}

// Workflow is what a plugin gives a job that selects it as its template.
type Workflow struct {
	Pack   workspace.Pack `json:"pack,omitzero"`    // workspace-template/, as a pack of its own; may be zero
	Steps  []Step         `json:"steps,omitempty"`  // run when the job has no model
	Checks []Step         `json:"checks,omitempty"` // must pass before the job succeeds
}

// skill finds a skill by its canonical name.
func (p *Package) skill(name string) *Skill {
	i, found := slices.BinarySearchFunc(p.Skills, name, func(k Skill, name string) int {
		return strings.Compare(k.Name, name)
	})
	if !found {
		return nil
	}
	return &p.Skills[i]
}

func (p *Package) role(agent string) *Role {
	if i := slices.IndexFunc(p.Roles, func(r Role) bool { return r.Agent == agent }); i >= 0 {
		return &p.Roles[i]
	}
	return nil
}

// pluginName is the "plugin" field of replies: empty for a lone skill.
func (p *Package) pluginName() string {
	if p.Plugin {
		return p.Name
	}
	return ""
}

// Version is the bytes of one skill, as a job uses them.
//
// Small packages share a pack, so only the folder Root of the unpacked Pack is
// this skill's package, and only that may be shown to a script.
type Version struct {
	Name      string         `json:"name"` // canonical
	Digest    string         `json:"digest"`
	Pack      workspace.Pack `json:"pack"`
	Root      string         `json:"root"` // the package's folder in Pack; may be "."
	Dir       string         `json:"dir"`  // the skill's folder below Root; may be "."
	Platforms []string       `json:"platforms,omitempty"`
}

// RunsOn reports whether a worker with this GOOS may run the skill.
func (v *Version) RunsOn(goos string) bool {
	return len(v.Platforms) == 0 || slices.Contains(v.Platforms, goos)
}

// Version returns the version of k, which is one of p's skills.
func (p *Package) Version(k *Skill) *Version {
	return &Version{Name: k.Name, Digest: p.Digest, Pack: p.Pack, Root: p.Root, Dir: k.Dir, Platforms: k.Platforms}
}
