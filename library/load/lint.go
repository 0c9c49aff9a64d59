package load

import (
	"cmp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
	"gopkg.in/yaml.v3"

	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
)

// The Agent Skills specification's limits (agentskills.io/specification), in characters.
const (
	specName          = 64
	specDescription   = 1024
	specCompatibility = 500
	specLines         = 500 // of a SKILL.md; advice only
)

// Lint checks all that AddPath would load from path, strictly, against the
// Agent Skills specification, and uploads nothing. It has passed if no
// diagnostic is an Error. The error is for a path with nothing to check.
func Lint(path string, inspector Inspector) ([]Diagnostic, error) {
	root, err := openPath(path)
	if err != nil {
		return nil, err
	}
	packages, found, err := parse(root, nil)
	if err != nil {
		return nil, err
	}
	found.inspect(packages, inspector)
	for i := range found {
		found[i].Level = found[i].lint
	}
	if len(packages) == 0 && !slices.ContainsFunc(found, func(d Diagnostic) bool { return d.Level == Error }) {
		return nil, found.failure(root)
	}
	return found.sorted(), nil
}

// lintSkill applies the specification's rules. Most public skills break one,
// so adding mentions only those that change what a user will see.
func (r *report) lintSkill(dir, file *node, doc document, front fields) {
	if file.name != "SKILL.md" {
		r.add(silent, Error, file, 1, invalid("the file is not named SKILL.md").WithHint("rename it"))
	}
	if doc.opens != 1 {
		r.add(silent, Error, file, doc.opens, invalid("the frontmatter does not start on the first line").WithHint("remove the lines above it"))
	}
	if lines := strings.Count(doc.body, "\n") + 1; lines > specLines {
		r.add(silent, Warning, file, doc.opens, invalid("the body has %d lines, and the specification advises under %d", lines, specLines).
			WithHint("move detail into files under references/"))
	}
	r.lintName(dir, file, doc, front.get("name"))
	seen := map[string]int{}
	for _, f := range front {
		if line, again := seen[f.key]; again {
			r.warn(file, f.line, invalid("the key %q is already set on line %d", f.key, line).WithHint("keep one of them"))
		}
		seen[f.key] = f.line
		r.lintField(file, f)
	}
}

func (r *report) lintName(dir, file *node, doc document, f field) {
	name, line := f.text(), cmp.Or(f.line, doc.opens)
	if name == "" {
		r.add(silent, Error, file, line, invalid("the skill has no name").WithHint(`add "name: %s"`, dir.name))
		return
	}
	if err := checkName(name); err != nil {
		r.add(silent, Error, file, line, err)
	}
	if clean := library.CleanName(name); clean != name {
		r.add(Warning, silent, file, line, invalid("the skill is called %q here", cmp.Or(clean, dir.name)).
			WithHint(`a name cannot hold : @ / or \, or start or end with a hyphen or dot`))
	}
	if !dir.unnamed && norm.NFKC.String(name) != norm.NFKC.String(dir.name) {
		r.add(Warning, Error, file, line, invalid("the name %.80q differs from the folder's, %q", name, dir.name).WithHint("rename one of them"))
	}
}

// checkName applies the specification's rules for a skill's name.
func checkName(name string) error {
	var fault string
	switch {
	case name == "" || utf8.RuneCountInString(name) > specName:
		fault = "does not have 1 to 64 characters"
	case strings.ContainsFunc(norm.NFKC.String(name), func(r rune) bool {
		return r != '-' && !unicode.IsDigit(r) && (!unicode.IsLetter(r) || unicode.ToLower(r) != r)
	}):
		fault = "holds more than lowercase letters, digits and hyphens"
	case strings.Trim(name, "-") != name || strings.Contains(name, "--"):
		fault = "has a hyphen at an end, or two together"
	default:
		return nil
	}
	return invalid("the name %.80q %s", name, fault).WithHint("write it like pdf-forms")
}

func (r *report) lintField(file *node, f field) {
	strict := func(err error) { r.add(silent, Error, file, f.line, err) }
	specified := []string{"name", "description", "license", "compatibility", "metadata", "allowed-tools"}
	ours := append(restrictingKeys(), "platforms", "category", "tags", "introduction", "scope", "tools")
	length := utf8.RuneCountInString(strings.TrimSpace(f.value.Value))
	switch {
	case slices.Contains(ours, f.key):
		r.add(silent, Note, file, f.line, invalid("%q is not in the specification: Kraal reads it, and other tools may not", f.key))
	case !slices.Contains(specified, f.key):
		hint := `move it under "metadata"`
		if near := userfile.Suggest(f.key, slices.Concat(specified, ours)); near != "" {
			hint = `did you mean "` + near + `"?`
		}
		strict(invalid("unknown key %.60q", f.key).WithHint("%s", hint))
	case f.key == "metadata":
		if f.value.Kind != yaml.MappingNode {
			strict(invalid("metadata is not keys with values").WithHint(`write an indented "key: value" line for each`))
		}
		for _, item := range f.fields() {
			if item.value.ShortTag() != "!!str" && item.value.ShortTag() != "!!timestamp" {
				r.add(silent, Error, file, item.line, invalid("metadata %.60q is not a string", item.key).WithHint("put it in quotes"))
			}
		}
	case !f.isText():
		strict(invalid("%s is not a string", f.key).WithHint("write it as text, in quotes"))
	case f.key == "description" && length > specDescription:
		level := silent
		if length > maxDescription {
			level = Warning
		}
		r.add(level, Error, file, f.line, invalid("the description has %d characters: the specification allows %d, and Kraal keeps %d",
			length, specDescription, maxDescription).WithHint("move the detail into the body"))
	case f.key == "compatibility" && (f.text() == "" || length > specCompatibility):
		strict(invalid("compatibility does not have 1 to %d characters", specCompatibility).WithHint("shorten it, or leave it out"))
	}
}
