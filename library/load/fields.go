package load

import (
	"slices"
	"strings"
	"unicode"

	"gopkg.in/yaml.v3"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/internal/userfile"
	"github.com/kraal/kraal/library"
)

const (
	maxItems = 256 // in a list of tags, tools or the like
	maxItem  = 256 // characters
)

// field is one key of a document that others wrote, which may hold anything.
// The zero field is a missing key.
type field struct {
	key   string
	line  int
	value *yaml.Node
}

type fields []field

// fieldsOf lists the keys of a mapping in order, repeats too. Any other node has none.
func fieldsOf(n *yaml.Node) (list fields) {
	if n == nil || n.Kind != yaml.MappingNode {
		return nil
	}
	for pair := range slices.Chunk(n.Content, 2) {
		if pair[0].ShortTag() == "!!merge" {
			list = append(list, fieldsOf(pair[1])...)
		} else {
			list = append(list, field{pair[0].Value, pair[0].Line, pair[1]})
		}
	}
	return list
}

// readFields reads a YAML or JSON file of the package in the folder pkg.
func readFields(file, pkg *node) (fields, error) {
	text, err := file.text(pkg)
	if err != nil {
		return nil, err
	}
	root, err := userfile.Parse(file.name, text)
	if err != nil {
		return nil, err
	}
	if root.Kind != yaml.MappingNode && root.ShortTag() != "!!null" {
		return nil, invalid("it does not hold keys with values").WithHint(`write each as "key: value"`)
	}
	return fieldsOf(root), nil
}

// plainKey is a key without the letter case and punctuation that people vary.
func plainKey(key string) string {
	return strings.Map(func(r rune) rune {
		if r == '-' || r == '_' || r == ' ' {
			return -1
		}
		return r
	}, strings.ToLower(key))
}

// all returns the fields that have any of these keys.
func (list fields) all(keys ...string) (found fields) {
	for _, f := range list {
		if slices.ContainsFunc(keys, func(key string) bool { return f.key == key || plainKey(f.key) == plainKey(key) }) {
			found = append(found, f)
		}
	}
	return found
}

// get returns the first field that has any of these keys.
func (list fields) get(keys ...string) field {
	if found := list.all(keys...); len(found) > 0 {
		return found[0]
	}
	return field{}
}

func (f field) fields() fields { return fieldsOf(f.value) }

func (f field) isText() bool { return f.value != nil && f.value.Kind == yaml.ScalarNode }

// text is the value as one line, whatever its shape.
func (f field) text() string {
	if f.value == nil || f.value.ShortTag() == "!!null" {
		return ""
	}
	words := strings.FieldsFunc(f.value.Value, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	for _, child := range f.value.Content {
		words = append(words, field{value: child}.text())
	}
	return strings.Join(words, " ")
}

// items are the members of a list, or else the value alone.
func (f field) items() (list fields) {
	switch {
	case f.value == nil || f.value.ShortTag() == "!!null":
		return nil
	case f.value.Kind != yaml.SequenceNode:
		return fields{f}
	}
	for _, child := range f.value.Content {
		list = append(list, field{f.key, child.Line, child})
	}
	return list
}

// list reads "[a, b]", "a, b" and one item a line alike.
func (f field) list() (list []string) {
	for _, item := range f.items() {
		for word := range strings.FieldsFuncSeq(item.text(), func(r rune) bool { return strings.ContainsRune(",，、;", r) }) {
			if word = library.Clip(strings.TrimSpace(word), maxItem); word != "" && len(list) < maxItems && !slices.Contains(list, word) {
				list = append(list, word)
			}
		}
	}
	return list
}

// word is the value for comparison with a few known ones: "" unless it is text.
func (f field) word() string {
	if !f.isText() {
		return ""
	}
	return plainKey(f.text())
}

// unreadable says that a restricting key's value is none of those allowed.
func (f field) unreadable(allowed, outcome string) *problem.Error {
	return invalid("%s is %.40q, not %s, so %s", f.key, f.text(), allowed, outcome).WithHint("correct it and add the package again")
}

// restricts reads a boolean key, of which one value restricts: so does any
// value that cannot be read, and any repeat of the key that has that value.
func (r *report) restricts(file *node, keys fields, restricting bool, outcome string) (restricted bool) {
	for _, f := range keys {
		value, ok := userfile.Bool(f.word())
		if !ok {
			r.warn(file, f.line, f.unreadable("true or false", outcome))
		}
		restricted = restricted || !ok || value == restricting
	}
	return restricted
}
