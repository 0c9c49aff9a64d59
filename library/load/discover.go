package load

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/workspace"
)

const templateDir = "workspace-template"

func manifestPaths() []string {
	return []string{"plugin.json", ".codex-plugin/plugin.json", ".claude-plugin/plugin.json"}
}

// survey finds the skills and plugins in a tree, and which belongs to which.
type survey struct {
	report
	skills  []*node // folders, parents first
	plugins []*candidate
	byDir   map[*node][]*candidate // a marketplace may make several plugins of one folder
}

// discover returns a candidate for each plugin, and for each skill outside them.
func discover(root *node) ([]*candidate, report) {
	s := &survey{byDir: map[*node][]*candidate{}}
	if root.remark != nil {
		s.note(root, root.remark)
	}
	s.walk(root, false)
	var alone []*candidate
	unclaimed := slices.DeleteFunc(slices.Clone(s.skills), func(dir *node) bool { return s.claim(dir, (*candidate).lists) })
	// A plugin with no skill in the usual places takes all that are in its folder.
	empty := map[*candidate]bool{}
	for _, c := range s.plugins {
		empty[c] = len(c.skills) == 0 && !c.listed
	}
	for _, dir := range unclaimed {
		switch owners := s.owners(dir); {
		case s.claim(dir, func(c *candidate, _ *node) bool { return empty[c] }):
		case len(owners) > 0 && !owners[0].listed:
			owners[0].add(Warning, Warning, dir.skillFile(), 0, invalid("not loaded: it is outside the skills folder of plugin %q", owners[0].Name).
				WithHint("move it under skills/, or add its folder by itself"))
		default:
			alone = append(alone, loneSkill(dir))
		}
	}
	for _, c := range s.plugins {
		if c.listed {
			s.leaveOutOthers(c)
		}
	}
	return append(s.plugins, alone...), s.report
}

func (s *survey) walk(dir *node, inSkill bool) {
	if dir.err != nil && !inSkill {
		s.fail(dir, 0, dir.err)
	}
	if !inSkill {
		if len(s.byDir[dir]) == 0 && isPlugin(dir) {
			s.addPlugin(dir, dir.first(manifestPaths()...))
		}
		s.readMarketplaces(dir)
	}
	if dir.skillFile() != nil {
		s.skills = append(s.skills, dir)
		inSkill = inSkill || len(s.byDir[dir]) == 0
	}
	for _, c := range dir.children {
		switch {
		case c.isLink() && !inSkill && len(s.owners(dir)) == 0:
			s.checkLink(c)
		case !c.IsDir():
		case c.name == "node_modules" || c.name == templateDir && len(s.byDir[dir]) > 0:
			for n := range c.all(nil) {
				if file := n.skillFile(); file != nil {
					s.note(file, invalid("not loaded as a skill, since it is in %s/", c.name))
				}
			}
		default:
			s.walk(c, inSkill)
		}
	}
}

// checkLink mentions a link, between packages, that may hide skills.
func (s *survey) checkLink(link *node) {
	root := link
	for root.parent != nil {
		root = root.parent
	}
	if (workspace.Entry{Kind: workspace.Link, Path: link.from(root), Target: link.target}).LeadsOutside() {
		s.add(Warning, Warning, link, 0, invalid("the link to %q was not followed: it is not a skill or plugin", link.target).
			WithHint("if skills lie below it, add that folder"))
	}
}

// isPlugin goes by the manifest, or by parts that only a plugin has. Other
// programs have a plugin.json too, so that name needs something beside it.
func isPlugin(dir *node) bool {
	if dir.first(manifestPaths()[1:]...) != nil || dir.first("ai-employees", "src/ai/ai-employees") != nil {
		return dir.name != "ai" || dir.parent == nil || dir.parent.name != "src"
	}
	if dir.at("plugin.json") != nil {
		return dir.skillFile() != nil || dir.first("skills", "tools", "src/ai", templateDir, "workflow.yaml", "mcp.json", ".mcp.json") != nil
	}
	return dir.at(templateDir) != nil && dir.at("skills") != nil ||
		slices.ContainsFunc(dir.at("src/ai/skills").list(), func(n *node) bool { return n.skillFile() != nil })
}

func (s *survey) addPlugin(dir, manifest *node) *candidate {
	c := &candidate{dir: dir, manifest: manifest, places: map[*node]bool{}}
	c.Plugin, c.Name = true, library.CleanName(dir.name)
	for _, place := range []string{"skills", "ai-employees", "src/ai"} {
		c.places[dir.at(place)] = true
	}
	if manifest != nil {
		if keys, err := readFields(manifest, dir); err != nil {
			c.refuse(manifest, err)
		} else {
			c.describe(manifest, keys)
		}
	}
	s.plugins, s.byDir[dir] = append(s.plugins, c), append(s.byDir[dir], c)
	return c
}

// describe takes in a manifest, or a marketplace's entry that stands for one.
func (c *candidate) describe(file *node, keys fields) {
	c.Name = cmp.Or(library.CleanName(keys.get("name").text()), c.Name)
	c.Description = library.Clip(keys.get("description").text(), maxDescription)
	c.Off = c.restricts(file, keys.all(keyEnabled), false, "the plugin is disabled by default")
	c.servers = keys.get("mcpServers")
	c.addPlaces(file, keys.get("skills"))
}

func (c *candidate) addPlaces(file *node, paths field) {
	for _, item := range paths.items() {
		switch place := c.dir.at(item.text()); {
		case place == nil || item.text() == "":
			c.warn(file, item.line, invalid("the skills path %.200q is not in the plugin's folder", item.text()).WithHint("correct it or remove it"))
		case isSkillFile(place.name):
			c.places[place.parent] = true
		default:
			c.places[place] = true
		}
	}
}

// readMarketplaces makes a plugin of each local entry whose folder has no manifest.
func (s *survey) readMarketplaces(dir *node) {
	for _, name := range []string{".claude-plugin/marketplace.json", ".agents/plugins/marketplace.json", "marketplace.json"} {
		file := dir.at(name)
		if file == nil || name == "marketplace.json" && (dir.name == "plugins" || strings.HasPrefix(dir.name, ".")) && dir.parent != nil {
			continue // the second kind belongs to a folder further up
		}
		keys, err := readFields(file, dir)
		if err != nil {
			s.warn(file, 0, err)
		}
		for _, entry := range keys.get("plugins").items() {
			s.addEntry(dir, file, keys.get("metadata").fields().get("pluginRoot").text(), entry)
		}
	}
}

func (s *survey) addEntry(market, file *node, pluginRoot string, entry field) {
	keys := entry.fields()
	name, source := keys.get("name").text(), keys.get("source")
	if source.fields().get("source").text() == "local" {
		source = source.fields().get("path")
	}
	if !source.isText() {
		s.add(Note, Note, file, entry.line, invalid("plugin %q is not in this folder, and Kraal downloads nothing", name).
			WithHint("fetch it yourself and add its folder"))
		return
	}
	dir := market.first(path.Join(pluginRoot, source.text()), source.text())
	if dir == nil || !dir.IsDir() {
		s.warn(file, entry.line, invalid("plugin %q is listed at %.200q, which is not a folder here", name, source.text()).
			WithHint("correct the entry or remove it"))
		return
	}
	skills, known := keys.get("skills"), s.byDir[dir]
	switch manifest := dir.first(manifestPaths()...); {
	case manifest != nil && len(known) == 0:
		s.addPlugin(dir, manifest).addPlaces(file, skills)
	case manifest != nil:
		known[0].addPlaces(file, skills)
	case !slices.ContainsFunc(known, func(c *candidate) bool { return c.Name == library.CleanName(name) }):
		c := s.addPlugin(dir, nil)
		if c.listed = len(skills.items()) > 0; c.listed {
			clear(c.places)
		}
		c.describe(file, keys)
	}
}

// owners returns the plugins of the nearest folder, from dir up, that has any.
func (s *survey) owners(dir *node) []*candidate {
	for ; dir != nil; dir = dir.parent {
		if owners := s.byDir[dir]; len(owners) > 0 {
			return owners
		}
	}
	return nil
}

// claim gives a skill to each plugin around it that wants it.
func (s *survey) claim(dir *node, wants func(*candidate, *node) bool) (claimed bool) {
	for _, c := range s.owners(dir) {
		if wants(c, dir) {
			c.skills, claimed = append(c.skills, dir), true
		}
	}
	return claimed
}

// lists reports whether dir lies where the plugin keeps its skills.
func (c *candidate) lists(dir *node) bool {
	for n := dir; n != c.dir.parent; n = n.parent {
		if c.places[n] {
			return true
		}
	}
	return dir == c.dir && !c.listed
}

// leaveOutOthers keeps a plugin that is a selection from a folder's skills
// from carrying the rest, and from changing when they do.
func (s *survey) leaveOutOthers(c *candidate) {
	needed := map[*node]bool{}
	for _, dir := range c.skills {
		for n := dir; n != nil; n = n.parent {
			needed[n] = true
		}
	}
	c.skip = map[*node]bool{}
	for n := range c.dir.all(c.skip) {
		for _, child := range n.children {
			if !needed[child] && !c.lists(child) && (child.skillFile() != nil || len(s.byDir[child]) > 0) {
				c.skip[child] = true
			}
		}
	}
}
