package library

import (
	"encoding/hex"
	"fmt"
	"io/fs"
	"slices"

	"github.com/kraal/kraal/workspace"
)

// validate checks what the rest of this package, and workers, rely on. Package
// load never builds anything that fails it, but any client can send an Install.
func (p *Package) validate() error {
	if fault := p.fault(); fault != "" {
		return invalid("package %.130q is malformed: %s", p.Name, fault).WithHint("add it with `kraal library add`")
	}
	if p.Workflow != nil {
		for i, step := range slices.Concat(p.Workflow.Steps, p.Workflow.Checks) {
			if err := step.Validate(); err != nil {
				return fmt.Errorf("plugin %q, step %d: %w", p.Name, i+1, err)
			}
		}
	}
	return nil
}

func (p *Package) fault() string {
	digest, err := hex.DecodeString(p.Digest)
	switch {
	case !isClean(p.Name):
		return "its name is not valid"
	case err != nil || len(digest) != 32:
		return "its digest is not a SHA-256"
	case p.Source == "" || p.Pack == workspace.Pack{} || !fs.ValidPath(p.Root):
		return "it lacks a source, a pack or a root"
	case !p.Plugin && (len(p.Skills) != 1 || len(p.Roles) > 0 || p.Workflow != nil):
		return "only a plugin holds more than one skill and its tools"
	}
	for i, k := range p.Skills {
		named := p.Plugin && p.holds(k.Name) || !p.Plugin && k.Name == p.Name
		if !named || !fs.ValidPath(k.Dir) || i > 0 && p.Skills[i-1].Name >= k.Name {
			return fmt.Sprintf("skill %.130q has a bad name or folder, or is out of order", k.Name)
		}
	}
	for _, t := range p.Tools {
		if !p.holds(t.Name) || !fs.ValidPath(t.Dir) || !fs.ValidPath(t.Script) || t.Skill != "" && p.skill(t.Skill) == nil {
			return fmt.Sprintf("tool %.130q has a bad name, folder or skill", t.Name)
		}
	}
	for _, r := range p.Roles {
		if ValidateAgent(r.Agent) != nil || r.Prompt != "" && !fs.ValidPath(r.Prompt) {
			return fmt.Sprintf("agent %.80q has a bad name or prompt", r.Agent)
		}
	}
	return ""
}

func isClean(name string) bool { return name != "" && name == CleanName(name) }

// holds reports whether name is a well-formed canonical name within p.
func (p *Package) holds(name string) bool {
	return name == p.Name+":"+bare(name) && isClean(bare(name))
}
