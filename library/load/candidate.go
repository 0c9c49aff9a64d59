package load

import (
	"cmp"
	"fmt"
	"io/fs"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

// A package this small is held in memory, and so can share a pack with others:
// each pack costs a round trip and an fsync.
const (
	smallBytes = 128 << 10
	smallFiles = 100
	heldBudget = 128 << 20 // for all of them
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
			c.digest(c.size <= smallBytes && c.count <= smallFiles && held.Add(c.size) <= heldBudget)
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

// choose keeps the plugins and skills that are named. A skill chosen from a
// plugin stands alone, as if its folder had been added by itself.
func choose(candidates []*candidate, only []string) ([]*candidate, error) {
	plugins, skills := map[string][]*candidate{}, map[string][]*candidate{}
	for _, c := range candidates {
		if c.Plugin {
			plugins[c.Name] = append(plugins[c.Name], c)
		}
		for _, dir := range c.skills {
			name, alone := dir.name, loneSkill(dir)
			if k := new(report).readSkill(dir, c.dir); k != nil {
				name = k.Name
			}
			for _, called := range slices.Compact([]string{name, dir.name, c.Name + ":" + name}) {
				skills[called] = append(skills[called], alone)
			}
		}
	}
	var chosen []*candidate
	for _, name := range only {
		matches := plugins[name]
		if len(matches) == 0 {
			matches = skills[name]
		}
		if err := exactlyOne(name, matches, plugins, skills); err != nil {
			return nil, err
		}
		if !slices.Contains(chosen, matches[0]) {
			chosen = append(chosen, matches[0])
		}
	}
	return chosen, nil
}

func exactlyOne(name string, matches []*candidate, known ...map[string][]*candidate) error {
	if i := slices.IndexFunc(matches, func(c *candidate) bool { return c.dir != matches[0].dir }); i >= 0 {
		return problem.New(problem.Ambiguous, "%q could be %s or %s", name, matches[0].dir.shown, matches[i].dir.shown).
			WithHint("name it as plugin:skill, or add its own folder")
	}
	if len(matches) > 0 {
		return nil
	}
	var names []string
	for _, byName := range known {
		for called := range byName {
			names = append(names, called)
		}
	}
	err := problem.New(problem.NotFound, "no skill or plugin there is called %q", name)
	if near := userfile.Suggest(name, names); near != "" {
		return err.WithHint("did you mean %q?", near)
	}
	return err.WithHint("give the name from its SKILL.md or plugin.json")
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
		return
	}
	if c.refused = len(skills) == 0; !c.refused {
		c.Name = skills[0].Name
		c.readParts(skills)
	}
}

// nameApart gives a plugin's skills distinct canonical names. Of two with one
// name, the one whose folder has it keeps it, and the other takes its path.
func (c *candidate) nameApart(skills []*skill) (named []*skill) {
	slices.SortStableFunc(skills, func(a, b *skill) int { return rankForName(a.Name, a.dir) - rankForName(b.Name, b.dir) })
	taken, wanted := map[string]*skill{}, map[string]bool{}
	for _, k := range skills {
		wanted[k.Name] = true
	}
	for _, k := range skills {
		if first := taken[k.Name]; first != nil {
			other := library.CleanName(strings.TrimPrefix(k.Dir, "skills/"))
			if other == "" || wanted[other] {
				c.fail(k.file, 0, nameTaken(k.Name, first.file, "this one is left out"))
				continue
			}
			c.warn(k.file, 0, nameTaken(k.Name, first.file, fmt.Sprintf("this one is called %q", other)))
			k.Name, wanted[other] = other, true
		}
		taken[k.Name] = k
		k.Name = c.Name + ":" + k.Name
		named = append(named, k)
	}
	return named
}

// rankForName is lower for the better claim to a name: a folder that has that
// name, and is not hidden.
func rankForName(name string, dir *node) (rank int) {
	if dir.name != name {
		rank += 2
	}
	for n := dir; n.parent != nil; n = n.parent {
		if n.name[0] == '.' {
			return rank + 1
		}
	}
	return rank
}

func nameTaken(name string, by *node, outcome string) *problem.Error {
	return problem.New(problem.Conflict, "%s is also called %q, so %s", by.shown, name, outcome).WithHint("rename one of them")
}

// settleNames leaves one package of each name. A lone skill that loses its
// name takes its folder's, if that is free.
func settleNames(candidates []*candidate) {
	rank := func(c *candidate) int {
		if c.Plugin {
			return rankForName(c.Name, c.dir) - 4
		}
		return rankForName(c.Name, c.dir)
	}
	ranked := slices.DeleteFunc(slices.Clone(candidates), func(c *candidate) bool { return c.refused })
	slices.SortStableFunc(ranked, func(a, b *candidate) int { return rank(a) - rank(b) })
	taken := map[string]*candidate{}
	for _, c := range slices.Backward(ranked) {
		taken[c.Name] = c
	}
	for _, c := range ranked {
		first, other := taken[c.Name], library.CleanName(c.dir.name)
		switch {
		case first == c:
		case first.Digest == c.Digest:
			c.report = nil
			for _, dir := range c.skills {
				c.note(dir.skillFile(), invalid("left out as an exact copy of what is in %s", first.dir.shown))
			}
			c.refused, c.skills = true, nil
		case c.Plugin || len(c.Tools) > 0 || other == "" || taken[other] != nil:
			c.refuse(c.mainFile(), nameTaken(c.Name, first.mainFile(), "this one is left out"))
		default:
			c.warn(c.mainFile(), 0, nameTaken(c.Name, first.mainFile(), fmt.Sprintf("this one is called %q", other)))
			c.Name, c.Skills[0].Name, taken[other] = other, other, c
		}
	}
}

// digest reads every file once, and keeps it in memory if hold is set.
func (c *candidate) digest(hold bool) {
	if err := c.takeDigest(hold); err != nil {
		c.refuse(c.mainFile(), err)
	}
}

func (c *candidate) takeDigest(hold bool) (err error) {
	for n := range c.dir.all(c.skip) {
		if hold && n.mode.IsRegular() {
			if _, err := n.hold(); err != nil {
				return err
			}
		}
	}
	builder := workspace.NewBuilder()
	if err := builder.AddFS(c.files(), ".", nil); err != nil {
		return err
	}
	if c.Digest, err = builder.Digest("."); err != nil {
		return err
	}
	if c.held = hold; !hold {
		c.builder = builder
	}
	for i, k := range c.Skills {
		if c.Plugin {
			content, err := builder.Digest(k.Dir)
			if err != nil {
				return err
			}
			c.Skills[i].Content = content[:16]
		}
	}
	return nil
}
