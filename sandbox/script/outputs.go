package script

import (
	"cmp"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/workspace"
)

// collect finds what the step changed and marks the artifacts. It returns the
// required outputs that the step did not write.
func (r *run) collect(stderr io.Writer) (missing []string, err error) {
	var notTaken error
	if r.scratch != nil {
		notTaken = r.takeFromSkillCopy()
	}
	r.dropEmptyOutputDir()
	changes, err := r.scanWithoutSecrets(stderr) // in any case: a model goes on in this folder
	if err := cmp.Or(err, notTaken); err != nil {
		return nil, err
	}
	// A declared output counts even if it came out the same as it was.
	for _, e := range r.Folder.Rewritten() {
		if slices.ContainsFunc(r.contract.outputs, func(o output) bool { return r.isOutput(e, o) }) {
			changes = append(changes, e)
		}
	}
	slices.SortFunc(changes, func(a, b workspace.Entry) int { return strings.Compare(a.Path, b.Path) })
	for i, e := range changes {
		changes[i].Artifact = r.isArtifact(e)
	}
	r.result.Changes = changes

	for _, o := range r.contract.outputs {
		if o.Required && !slices.ContainsFunc(changes, func(e workspace.Entry) bool { return r.isOutput(e, o) }) {
			missing = append(missing, o.Path)
		}
	}
	return missing, nil
}

func (r *run) isArtifact(e workspace.Entry) bool {
	patterns, outputs := r.contract.OutputPatterns, r.contract.outputs
	if e.Kind != workspace.File || len(patterns)+len(outputs) == 0 {
		return e.Kind == workspace.File
	}
	return slices.ContainsFunc(outputs, func(o output) bool { return r.isOutput(e, o) }) ||
		slices.ContainsFunc(patterns, func(pattern string) bool {
			return r.byEitherName(e, func(name string) bool { return matches(pattern, name) })
		})
}

// isOutput reports whether e is the file that o names, or lies in that folder.
func (r *run) isOutput(e workspace.Entry, o output) bool {
	return e.Kind == workspace.File && r.byEitherName(e, func(name string) bool {
		return strings.HasPrefix(name+"/", path.Clean(o.Path)+"/") || matches(o.Path, name)
	})
}

// byEitherName tests e's path from the workspace, and from the output folder.
func (r *run) byEitherName(e workspace.Entry, test func(string) bool) bool {
	return test(e.Path) || test(strings.TrimPrefix(e.Path, r.outputDir+"/"))
}

func matches(pattern, name string) bool {
	matched, _ := doublestar.Match(path.Clean(pattern), name) // what is no pattern matches nothing
	return matched
}

// takeFromSkillCopy moves what the step wrote in its copy of the skill to the
// output folder.
func (r *run) takeFromSkillCopy() error {
	r.scratch.Alias(r.packagePath(0))
	changes, err := r.scratch.Scan()
	if err != nil {
		return err
	}
	for _, e := range changes {
		if e.Kind != workspace.File && e.Kind != workspace.Link {
			continue
		}
		name := strings.TrimPrefix(e.Path, path.Clean(r.Skills[0].Dir)+"/")
		err := r.Folder.Take(r.scratch, e.Path, path.Join(r.outputDir, name))
		if problem.Is(err, problem.Conflict) { // it wrote that name in both places
			err = r.Folder.Take(r.scratch, e.Path, path.Join(r.outputDir, "from-skill", e.Path))
		}
		if err != nil {
			return err
		}
	}
	return nil
}
