package load

import (
	"context"
	"io/fs"
	"slices"
	"strings"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/library"
)

// Library is the way to a library, over the API or in the server itself. The
// functions may be called from several goroutines at once. No request or reply
// is larger than a NATS message.
type Library struct {
	Store   events.Store
	Plan    func(context.Context, library.Install) ([]library.Prospect, error) // State.Plan
	Install func(context.Context, library.Install) error                       // decide and commit it
	// Skills is State.Skills. If it is nil, the result does not say which skills are enabled.
	Skills func(context.Context, library.ListSkills) ([]library.SkillInfo, error)
}

// Options are the choices of `kraal library add`. See library.Install.
type Options struct {
	Agent    string
	Only     []string // plugins or skills; a skill chosen from a plugin is installed alone
	Disabled bool
	Replace  bool
	Shipped  bool
	Inspect  Inspector
	// Progress, if set, is told how many bytes are installed, of how many that
	// need to be. Calls do not overlap.
	Progress func(done, total int64)
}

// Result is the reply of `kraal library add`. No list is nil.
type Result struct {
	Added       []library.SkillInfo `json:"added"`
	Plugins     []string            `json:"plugins"`   // added
	Unchanged   []string            `json:"unchanged"` // packages that were already installed
	Diagnostics []Diagnostic        `json:"diagnostics"`
}

// AddPath installs the skills and plugins in a folder, a .zip or .skill
// archive, or one .md file. What cannot be installed becomes a diagnostic, and
// is an error only if nothing else was there. The Result is never nil: after
// an error, it holds what was done before.
func AddPath(ctx context.Context, to Library, path string, opts Options) (*Result, error) {
	root, err := openPath(path)
	return add(ctx, to, root, err, opts)
}

// AddFS is AddPath for a file system. source stands in for its path. The node
// installs the shipped plugins so, with Options.Shipped, at every start.
func AddFS(ctx context.Context, to Library, fsys fs.FS, source string, opts Options) (*Result, error) {
	root, err := openFS(fsys, source)
	return add(ctx, to, root, err, opts)
}

func add(ctx context.Context, to Library, root *node, err error, opts Options) (*Result, error) {
	a := &adder{Library: to, Options: opts, result: Result{Added: []library.SkillInfo{}, Plugins: []string{}, Unchanged: []string{}}}
	if err == nil {
		err = a.run(ctx, root)
	}
	slices.SortFunc(a.result.Added, func(x, y library.SkillInfo) int { return strings.Compare(x.Name, y.Name) })
	slices.Sort(a.result.Plugins)
	a.result.Diagnostics = a.sorted()
	return &a.result, err
}

func (a *adder) run(ctx context.Context, root *node) error {
	packages, found, err := parse(root, a.Only)
	if a.report = found; err != nil {
		return err
	}
	fresh, known, err := a.plan(ctx, packages)
	if err != nil {
		return err
	}
	a.inspect(fresh, a.Inspect)
	if len(fresh)+len(known)+len(a.result.Unchanged) == 0 {
		return a.failure(root)
	}
	return a.install(ctx, fresh, known)
}

// plan asks what would become of each package. It returns those to upload and
// install, and those that need only an Install.
func (a *adder) plan(ctx context.Context, packages []*candidate) (fresh, known []*candidate, err error) {
	for batch := range slices.Chunk(packages, library.MaxInstallPackages) {
		prospects, err := a.Plan(ctx, a.command(references(batch)))
		if err != nil {
			return nil, nil, err
		}
		for i, prospect := range prospects {
			c := batch[i]
			if prospect.Pinned != "" {
				a.add(Warning, silent, c.mainFile(), 0, invalid("%s", prospect.Pinned))
			}
			switch c.report = nil; {
			case prospect.Refusal != nil:
				c.refuse(c.mainFile(), prospect.Refusal)
				a.report = append(a.report, c.diagnostics()...)
			case prospect.Unchanged:
				if a.result.Unchanged = append(a.result.Unchanged, c.Name); a.Disabled {
					known = append(known, c)
				}
			case prospect.Stored:
				known = append(known, c)
			default:
				fresh = append(fresh, c)
			}
		}
	}
	return fresh, known, nil
}

func (a *adder) command(packages []library.Package) library.Install {
	return library.Install{Agent: a.Agent, Disabled: a.Disabled, Replace: a.Replace, Shipped: a.Shipped, Packages: packages}
}

// references names packages without describing them.
func references(candidates []*candidate) (packages []library.Package) {
	for _, c := range candidates {
		packages = append(packages, library.Package{Name: c.Name, Source: c.Source, Digest: c.Digest})
	}
	return packages
}

// Draft uploads the one skill at path for a single job, and installs nothing.
func Draft(ctx context.Context, store events.Store, path string, inspector Inspector) (*library.Version, []Diagnostic, error) {
	root, err := openPath(path)
	if err != nil {
		return nil, nil, err
	}
	packages, found, err := parse(root, nil)
	if err != nil {
		return nil, nil, err
	}
	if root.skillFile() != nil { // skills nested in it are only its files
		packages = slices.DeleteFunc(packages, func(c *candidate) bool { return c.dir != root })
	}
	switch {
	case len(packages) == 0:
		return nil, found.sorted(), found.failure(root)
	case len(packages) > 1 || len(packages[0].Skills) != 1:
		return nil, found.sorted(), invalid("%s does not hold exactly one skill", root.shown).WithHint("give the folder of the skill to run")
	}
	found.inspect(packages, inspector)
	c := packages[0]
	if err := upload(ctx, store, packages); err != nil {
		return nil, found.sorted(), err
	}
	return c.Version(&c.Skills[0]), found.sorted(), nil
}
