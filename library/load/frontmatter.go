package load

import (
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
)

// document is a SKILL.md, split at its fences.
type document struct {
	opens int    // the line of the opening fence
	front string // what lies between the fences
	body  string
}

func splitDocument(text string) (document, error) {
	if strings.Contains(text, "\r") {
		text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text)
	}
	rest := strings.TrimLeft(text, " \t\n\u00a0\ufeff")
	doc := document{opens: 1 + strings.Count(text[:len(text)-len(rest)], "\n")}
	fence, rest, _ := strings.Cut(rest, "\n")
	if !isFence(fence) {
		if strings.Contains(fence, "\x00") {
			return doc, invalid("it is not UTF-8 text, and has no byte order mark").WithHint("save it as UTF-8")
		}
		return doc, invalid("it does not start with frontmatter").
			WithHint(`begin the file with a "---" line, "name:" and "description:" lines, and another "---"`)
	}
	end := 0
	for line := range strings.Lines(rest) {
		if isFence(line) || strings.TrimRight(line, " \t\n") == "..." {
			doc.front, doc.body = rest[:end], strings.TrimRight(strings.TrimLeft(rest[end+len(line):], "\n"), " \t\n")
			return doc, nil
		}
		if end += len(line); userfile.Size(end) > maxFrontmatter {
			return doc, tooLarge("its frontmatter is not closed within the limit of %s", maxFrontmatter).
				WithHint(`end it with a "---" line, and move long text into the body`)
		}
	}
	return doc, invalid("its frontmatter is never closed").WithHint(`end it with a "---" line`)
}

func isFence(line string) bool {
	line = strings.TrimRight(line, " \t\n\u00a0")
	return len(line) >= 3 && strings.Trim(line, "-") == ""
}

// fields reads the frontmatter. What is not valid YAML, such as a description
// with ": " in it, is read key by key, and broken lists those taken as plain text.
func (doc document) fields() (all, broken fields, err error) {
	root, err := parseAt(doc.front, doc.opens+1)
	if problem.Is(err, problem.TooLarge) {
		return nil, nil, err
	}
	if err == nil && root.Kind == yaml.MappingNode {
		return fieldsOf(root), nil, nil
	}
	for _, part := range doc.parts() {
		if root, err := parseAt(strings.ReplaceAll(part.text, "\n\t", "\n  "), part.line); problem.Is(err, problem.TooLarge) {
			return nil, nil, err
		} else if err == nil && root.Kind == yaml.MappingNode {
			all = append(all, fieldsOf(root)...)
			continue
		}
		value := strings.TrimSpace(part.text[part.value:])
		for _, quote := range []string{`"`, `'`} {
			if len(value) > 1 && strings.HasPrefix(value, quote) && strings.HasSuffix(value, quote) {
				value = value[1 : len(value)-1]
			}
		}
		f := field{part.key, part.line, &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: value}}
		all, broken = append(all, f), append(broken, f)
	}
	if len(broken) == 0 && len(all) > 0 { // each key is fine by itself, as with uneven indents
		broken = all[:1]
	}
	return all, broken, nil
}

// parseAt parses YAML that starts on the given line of its file.
func parseAt(text string, line int) (*yaml.Node, error) {
	root, err := userfile.Parse("the frontmatter", []byte(text))
	if err == nil {
		seen := map[*yaml.Node]bool{} // aliases share nodes
		for todo := []*yaml.Node{root}; len(todo) > 0; {
			n := todo[len(todo)-1]
			if todo = todo[:len(todo)-1]; !seen[n] {
				seen[n], n.Line, todo = true, n.Line+line-1, append(todo, n.Content...)
			}
		}
	}
	return root, err
}

// part is the lines of one top-level key.
type part struct {
	key   string
	line  int
	text  string
	value int // where the value starts in text
}

var keyPattern = regexp.MustCompile(`^[\s\x{a0}\x{3000}]*["']?([\w-]+)["']?[ \t]*[:：=]`)

// parts cuts the frontmatter before each line that starts with a key. A key
// that restricts starts a part even if it is indented, so that a mistake above
// it cannot swallow it.
func (doc document) parts() (parts []part) {
	number, offset, start := doc.opens, 0, 0
	for line := range strings.Lines(doc.front) {
		number++
		indent := len(line) - len(strings.TrimLeft(line, " \t\u00a0\u3000"))
		m := keyPattern.FindStringSubmatch(line)
		if m != nil && (indent == 0 || len(parts) == 0 || slices.Contains(restrictingKeys(), meantKey(m[1]))) {
			start = offset + indent
			parts = append(parts, part{key: m[1], line: number, value: len(m[0]) - indent})
		}
		if offset += len(line); len(parts) > 0 {
			parts[len(parts)-1].text = doc.front[start:offset]
		}
	}
	return parts
}
