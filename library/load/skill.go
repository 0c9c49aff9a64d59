package load

import (
	"bytes"
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
)

// What the library keeps of a skill's frontmatter.
const (
	maxDescription = 2048 // characters: twice what the specification allows
	maxTags        = 64

	maxListing userfile.Size = 16 << 10 // all of it, as JSON
)

const (
	keyEnabled = "default_enabled"
	keyRuntime = "ankole-runtime"
	keyRecall  = "brain-recall-only"
)

// restrictingKeys are those that make a skill less available.
func restrictingKeys() []string { return []string{keyEnabled, keyRuntime, keyRecall} }

// meantKey takes a slip in typing a restricting key for that key, since
// ignoring it would make the skill more available than its author meant.
func meantKey(key string) string {
	for _, meant := range restrictingKeys() {
		plain := plainKey(meant)
		if near := userfile.Suggest(plainKey(key), []string{plain}); near != "" && !strings.Contains(plainKey(key), "disable") {
			return meant
		}
	}
	return key
}

// skill is a parsed skill, under its bare name.
type skill struct {
	library.Skill
	dir, file *node
}

// readSkill parses the skill in dir, of the package in pkg, or says why it cannot.
func (r *report) readSkill(dir, pkg *node) *skill {
	file := dir.skillFile()
	for _, other := range dir.children {
		if other != file && isSkillFile(other.name) && !other.IsDir() {
			r.note(other, invalid("kept as a plain file, since %s is this folder's skill", file.name))
		}
	}
	text, err := file.text(pkg)
	if err != nil {
		r.fail(file, 0, err)
		return nil
	}
	if at := bytes.IndexRune(text, utf8.RuneError); at >= 0 {
		r.add(Warning, Warning, file, 1+bytes.Count(text[:at], []byte("\n")),
			invalid("some characters are not UTF-8, and show as %c", utf8.RuneError).WithHint("save the file as UTF-8"))
	}
	doc, err := splitDocument(string(text))
	if err != nil {
		r.fail(file, doc.opens, err)
		return nil
	}
	front, broken, err := doc.fields()
	if err != nil {
		r.fail(file, doc.opens, err)
		return nil
	}
	for _, f := range broken {
		r.warn(file, f.line, invalid("the frontmatter is not valid YAML at %q, which was read as plain text", f.key).
			WithHint(`put quotes around a value that holds ": ", and start each key at the margin`))
	}
	r.lintSkill(dir, file, doc, front)

	description := front.get("description")
	k := &skill{dir: dir, file: file, Skill: library.Skill{
		Name:        cmp.Or(library.CleanName(front.get("name").text()), library.CleanName(dir.name)),
		Description: library.Clip(description.text(), maxDescription),
		Dir:         dir.from(pkg),
		Category:    library.Clip(front.get("category").text(), maxItem),
		Tags:        cmp.Or(front.get("tags"), front.get("metadata").fields().get("tags")).list(),
		Title:       library.Clip(cmp.Or(front.get("introduction").fields().get("title"), front.get("introduction")).text(), maxItem),
		Tools:       front.get("tools").list(),
		Platforms:   platforms(front.get("platforms")),
		Scope:       r.skillScope(file, front.get("scope")),
	}}
	k.Tags = k.Tags[:min(len(k.Tags), maxTags)]
	r.readRestrictions(k, slices.Concat(front, front.get("metadata").fields()))
	switch {
	case k.Description == "":
		r.fail(file, cmp.Or(description.line, doc.opens), invalid("the skill has no description").
			WithHint(`add "description:" to the frontmatter, saying what it does and when to use it`))
	case k.Name == "" || !utf8.ValidString(k.Dir):
		r.fail(file, doc.opens, invalid("the skill has no usable name or folder name").WithHint(`add "name:", and give the folder that name`))
	case userfile.Size(encodedSize(k.Skill)) > maxListing:
		r.fail(file, doc.opens, tooLarge("its description, tags and tools come to more than the limit of %s", maxListing).WithHint("shorten them"))
	default:
		return k
	}
	return nil
}

// readRestrictions also looks under metadata, where the specification has
// authors put keys that it does not define.
func (r *report) readRestrictions(k *skill, front fields) {
	found := map[string]fields{}
	for _, f := range front {
		meant := meantKey(f.key)
		if found[meant] = append(found[meant], f); meant != f.key {
			r.warn(k.file, f.line, invalid("the key %q was read as %q", f.key, meant).WithHint("spell it so"))
		}
	}
	k.Off = r.restricts(k.file, found[keyEnabled], false, "the skill is disabled by default")
	k.RecallOnly = r.restricts(k.file, found[keyRecall], true, "the skill stays out of the catalog")
	surfaces := map[string]library.Surface{"any": library.Anywhere, "main": library.Main, "backgroundjob": library.Job}
	for i, f := range found[keyRuntime] {
		surface, ok := surfaces[f.word()]
		if !ok || i > 0 && surface != k.Surface {
			r.warn(k.file, f.line, f.unreadable("one of any, main and background_job", "the skill loads nowhere"))
			k.Surface = library.Nowhere
			return
		}
		k.Surface = surface
	}
}

// skillScope ignores a value that is nothing like a scope: other tools use the
// key for things of their own.
func (r *report) skillScope(file *node, f field) library.Scope {
	scope := userfile.Suggest(f.word(), []string{string(library.General), string(library.Specified), string(library.Custom)})
	if f.value != nil && scope != f.word() {
		r.warn(file, f.line, f.unreadable("general, specified or custom", "it was read as "+cmp.Or(scope, string(library.General))))
	}
	return library.Scope(scope)
}

// platforms gives GOOS values. A name that is not known stays, and matches no worker.
func platforms(f field) (list []string) {
	for _, name := range f.list() {
		switch name = strings.ToLower(name); name {
		case "all", "any", "*":
			return nil
		case "macos", "mac", "osx", "mac os":
			name = "darwin"
		}
		list = append(list, name)
	}
	return list
}
