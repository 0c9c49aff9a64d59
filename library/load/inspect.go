package load

import "io/fs"

// Inspector remarks on how the skill in the folder dir of a package would run.
// The paths of its diagnostics are within the package. It comes from the caller
// so that a client can add packages without linking the sandbox.
type Inspector func(pkg fs.FS, dir string) []Diagnostic

// inspect adds the remarks of inspector, which may be nil, on each skill.
func (r *report) inspect(packages []*candidate, inspector Inspector) {
	if inspector == nil {
		return
	}
	for _, c := range packages {
		for _, skill := range c.Skills {
			for _, d := range inspector(c.files(), skill.Dir) {
				at := c.dir.at(d.Path)
				if at == nil {
					at = c.dir.at(skill.Dir).skillFile()
				}
				d.Path, d.lint = at.shown, d.Level
				*r = append(*r, d)
			}
		}
	}
}
