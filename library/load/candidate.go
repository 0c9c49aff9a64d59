package load

import (
	"cmp"
	"io/fs"
	"runtime"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

const (
	// A package this small is held in memory, and so can share a pack with
	// others: each pack costs a round trip and an fsync.
	smallBytes = 128 << 10
	smallFiles = 100
	// In any package, a file this small costs more to open again than to hold.
	smallFile = 16 << 10
	// heldBudget bounds the memory for both.
	heldBudget = 128 << 20

	// maxParts is the most JSON that all of a package but its skills may take,
	// so that it fits one Install beside a skill that binds all of its tools.
	maxParts userfile.Size = 80 << 10
)

// candidate is a package on its way from files to an Install.
type candidate struct {
	library.Package
	report
	refused bool

	dir      *node
	skip     map[*node]bool // what is below dir but not in the package
	skills   []*node        // their folders
	manifest *node
	places   map[*node]bool // where a plugin keeps its skills
	listed   bool           // a marketplace's entry names its skills, and it has no others
	servers  field          // the manifest's mcpServers

	size    int64
	count   int
	held    bool
	builder *workspace.Builder // has taken the digest; nil if held
}

func loneSkill(dir *node) *candidate { return &candidate{dir: dir, skills: []*node{dir}} }

func (c *candidate) files() fs.FS { return nodeFS{c.dir, c.skip} }

// mainFile is the file to name in a diagnostic on the whole package.
func (c *candidate) mainFile() *node {
	if c.Plugin {
		return cmp.Or(c.manifest, c.dir)
	}
	return c.dir.skillFile()
}

// refuse leaves the package out.
func (c *candidate) refuse(at *node, err error) {
	c.fail(at, 0, err)
	c.refused = true
}

// diagnostics adds, for a refused package, a word on each skill lost with it.
func (c *candidate) diagnostics() report {
	r := c.report
	for _, dir := range c.skills {
		if file := dir.skillFile(); c.refused && !slices.ContainsFunc(c.report, func(d Diagnostic) bool { return d.Path == file.shown && d.Level == Error }) {
			r.fail(file, 0, problem.New(problem.Failed, "not loaded, since its package %q is refused", cmp.Or(c.Name, c.dir.name)))
		}
	}
	return r
}

// parse returns the packages in a tree that can be installed, with their
// digests, or only those named.
func parse(root *node, only []string) ([]*candidate, report, error) {
	candidates, found := discover(root)
	if len(only) > 0 {
		var err error
		if candidates, err = choose(candidates, only); err != nil {
			return nil, nil, err
		}
		found = nil
	}
	var held atomic.Int64
	each(candidates, func(c *candidate) {
		if !c.refused {
			c.measure()
		}
		if !c.refused {
			c.read()
		}
		if !c.refused {
			if err := c.digest(&held); err != nil {
				c.refuse(c.mainFile(), err)
			}
		}
	})
	settleNames(candidates)
	var packages []*candidate
	for _, c := range candidates {
		if found = append(found, c.diagnostics()...); !c.refused {
			packages = append(packages, c)
		}
	}
	return packages, found, nil
}

func each(candidates []*candidate, do func(*candidate)) {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for batch := range slices.Chunk(candidates, 1+len(candidates)/64) {
		group.Go(func() error {
			for _, c := range batch {
				do(c)
			}
			return nil
		})
	}
	_ = group.Wait() // nothing fails: a candidate keeps its own diagnostics
}

// measure checks the limits and the links, reading nothing.
func (c *candidate) measure() {
	for n := range c.dir.all(c.skip) {
		c.size += min(n.size, int64(maxExpanded)+1)
		c.count++
		err := n.err
		switch {
		case userfile.Size(c.size) > maxExpanded:
			n, err = c.mainFile(), tooLarge("the package is larger than the limit of %s", maxExpanded).WithHint("leave out large files such as %s", n.shown)
		case c.count > maxFiles:
			n, err = c.mainFile(), tooLarge("the package has more than the limit of %d files and folders", maxFiles).WithHint("leave some out")
		case n.isLink() && (workspace.Entry{Kind: workspace.Link, Path: n.from(c.dir), Target: n.target}).LeadsOutside():
			err = invalid("the link to %q leaves its package", n.target).WithHint("replace it with a copy (cp -RL does that), or remove it")
		}
		if err != nil {
			c.refuse(n, err)
			return
		}
	}
}

// read parses the package's skills and all else that it defines.
func (c *candidate) read() {
	c.Source = c.dir.source
	var skills []*skill
	for _, dir := range c.skills {
		if k := c.readSkill(dir, c.dir); k != nil {
			skills = append(skills, k)
		}
	}
	if c.Plugin {
		c.readPlugin(c.nameApart(skills))
	} else if c.refused = len(skills) == 0; !c.refused {
		c.Name = skills[0].Name
		c.readParts(skills)
	}
	parts := c.Package
	if parts.Skills = nil; userfile.Size(encodedSize(parts)) > maxParts {
		c.refuse(c.mainFile(), tooLarge("its tools, agents and steps take more than the limit of %s to describe", maxParts).
			WithHint("move long commands into scripts, or split the package"))
	}
}

// digest reads the package's files. held counts the bytes kept in memory.
func (c *candidate) digest(held *atomic.Int64) (err error) {
	c.held = c.size <= smallBytes && c.count <= smallFiles && held.Add(c.size) <= heldBudget
	for n := range c.dir.all(c.skip) {
		if n.mode.IsRegular() && (c.held || n.size <= smallFile && held.Add(n.size) <= heldBudget) {
			if _, err := n.hold(); err != nil {
				return err
			}
		}
	}
	if c.builder, c.Digest, err = collect(c.files()); err != nil {
		return err
	}
	if c.held {
		c.builder = nil
	}
	for i := 0; c.Plugin && i < len(c.Skills); i++ {
		_, content, err := collect(nodeFS{c.dir.at(c.Skills[i].Dir), c.skip})
		if err != nil {
			return err
		}
		c.Skills[i].Content = content[:16]
	}
	return nil
}

// collect readies files for an upload, and takes their digest.
func collect(files fs.FS) (*workspace.Builder, string, error) {
	builder := workspace.NewBuilder()
	if err := builder.AddFS(files, ".", nil); err != nil {
		return nil, "", err
	}
	digest, err := builder.Digest(".")
	return builder, digest, err
}
