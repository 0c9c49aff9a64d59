package userfile

import (
	"cmp"
	"encoding"
	"errors"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/kraal/kraal/internal/problem"
)

// YAML decodes a YAML or JSON document into v, a pointer to a struct with yaml
// tags. What the document leaves out keeps its value in v. An unknown or
// repeated key is an error. name is what errors call the file.
func YAML(name string, data []byte, v any) error {
	root, err := Parse(name, data)
	if err != nil {
		return err
	}
	if err := (checker{name}).check(root, reflect.TypeOf(v), "the document"); err != nil {
		return err
	}
	if err := root.Decode(v); err != nil {
		return problem.New(problem.Invalid, "%s: %s", name, strings.Join(strings.Fields(err.Error()), " "))
	}
	return nil
}

// checker compares a document with the type that it will fill, to report
// mistakes in the user's terms, and retags scalars whose meaning is plain.
type checker struct{ file string }

func (c checker) fail(n *yaml.Node, format string, args ...any) *problem.Error {
	return problem.New(problem.Invalid, "%s: line %d: "+format, append([]any{c.file, n.Line}, args...)...)
}

// check examines n, the value of key, which is to become a t.
func (c checker) check(n *yaml.Node, t reflect.Type, key string) error {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case isNull(n) || t.Kind() == reflect.Interface || t == reflect.TypeFor[yaml.Node]():
		return nil
	case decodesItself(t):
		return c.scalar(n, t, key)
	case t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return c.mapping(n, t, key)
	case t.Kind() == reflect.Slice:
		return c.list(n, t.Elem(), key)
	}
	return c.scalar(n, t, key)
}

func decodesItself(t reflect.Type) bool {
	switch reflect.New(t).Interface().(type) {
	case encoding.TextUnmarshaler, yaml.Unmarshaler, interface{ UnmarshalYAML(func(any) error) error }:
		return true
	}
	return false
}

func (c checker) mapping(n *yaml.Node, t reflect.Type, key string) error {
	if n.Kind != yaml.MappingNode {
		return c.fail(n, "%s must be keys with values", key).WithHint(`write each as "key: value", with a space after the colon`)
	}
	known, rest := fields(t)
	seen := map[string]int{}
	for pair := range slices.Chunk(n.Content, 2) {
		k, value := pair[0], pair[1]
		if line, again := seen[k.Value]; again {
			return c.fail(k, "key %.60q is already set on line %d", k.Value, line).WithHint("keep one of them")
		}
		seen[k.Value] = k.Line
		field, ok := known[k.Value]
		switch {
		case k.ShortTag() == "!!merge" && value.Kind == yaml.SequenceNode:
			field = reflect.SliceOf(t)
		case k.ShortTag() == "!!merge":
			field = t
		case !ok && rest != nil:
			field = rest
		case !ok:
			return c.unknown(k, slices.Sorted(maps.Keys(known)))
		}
		if err := c.check(value, field, strconv.Quote(k.Value)); err != nil {
			return err
		}
	}
	return nil
}

func (c checker) unknown(key *yaml.Node, known []string) error {
	err := c.fail(key, "unknown key %.60q", key.Value)
	if near := Suggest(key.Value, known); near != "" {
		return err.WithHint("did you mean %q?", near)
	}
	return err.WithHint("the keys here are %s", strings.Join(known, ", "))
}

// fields gives the type of each key that t names, and of all other keys if t
// takes any.
func fields(t reflect.Type) (known map[string]reflect.Type, rest reflect.Type) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t.Kind() == reflect.Map {
		return nil, t.Elem()
	}
	known = map[string]reflect.Type{}
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("yaml"), ",")
		switch {
		case strings.Contains(options, "inline"):
			inner, innerRest := fields(field.Type)
			maps.Copy(known, inner)
			if innerRest != nil {
				rest = innerRest
			}
		case field.IsExported() && name != "-":
			known[cmp.Or(name, strings.ToLower(field.Name))] = field.Type
		}
	}
	return known, rest
}

func (c checker) list(n *yaml.Node, item reflect.Type, key string) error {
	if n.Kind != yaml.SequenceNode {
		return c.fail(n, "%s must be a list", key).WithHint(`write it as [a, b], or each item on a line that starts with "- "`)
	}
	for _, child := range n.Content {
		if isNull(child) { // yaml.v3 would drop it, and shift the items after it
			if item.Kind() != reflect.String || child.Value == "" {
				return c.fail(child, "%s has an empty item", key).WithHint("fill it in or remove it")
			}
			child.Tag = "!!str"
		}
		if err := c.check(child, item, "each item of "+key); err != nil {
			return err
		}
	}
	return nil
}

func (c checker) scalar(n *yaml.Node, t reflect.Type, key string) error {
	target := reflect.New(t)
	want, hint := "a single value", `put quotes around text that holds ": " or starts with [ or {`
	switch elem := target.Elem(); {
	case decodesItself(t) || n.Kind != yaml.ScalarNode:
	case t.Kind() == reflect.Bool:
		want, hint = "true or false", "yes, no, on and off also work"
		if value, ok := Bool(n.Value); ok {
			n.Tag, n.Style, n.Value = "!!bool", 0, strconv.FormatBool(value)
		}
	case elem.CanFloat():
		want, hint = "a number", "write it in digits"
		n.Tag, n.Style = "", 0
	case elem.CanInt() || elem.CanUint():
		want, hint = "a whole number", "write it in digits"
		n.Tag, n.Style = "", 0
		if f, err := strconv.ParseFloat(n.Value, 64); err == nil && f != float64(int64(f)) {
			return c.fail(n, "%s must be %s", key, want).WithHint("%s", hint)
		}
	}
	err := n.Decode(target.Interface())
	if _, mismatch := errors.AsType[*yaml.TypeError](err); mismatch {
		return c.fail(n, "%s must be %s", key, want).WithHint("%s", hint)
	} else if err != nil {
		return c.fail(n, "%s: %v", key, err).WithHint("%s", problem.From(err).Hint)
	}
	return nil
}
