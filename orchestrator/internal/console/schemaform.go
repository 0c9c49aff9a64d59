package console

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/kraal/kraal/internal/problem"
)

// field is the control for one argument of a call.
type field struct {
	Key      string // in the form, where a tool's own names could clash with the others
	Name     string // "" if the arguments are no object, and this is all of them
	Help     string
	Control  control
	Choices  []choice
	Required bool
	// Value is a string's own text, and any other value's JSON. It is empty for
	// an argument that was left out.
	Value string
}

type control string

const (
	textControl   control = "text"
	numberControl control = "number"
	choiceControl control = "choice"
	jsonControl   control = "json"
)

type choice struct{ Value, Label string }

// property is the part of JSON Schema that chooses a control. The job checks the rest.
type property struct {
	Type        any // a name, or a list of them
	Description string
	Enum        []json.RawMessage
}

// fieldsOf has a field for each argument that the schema or the call names, the
// required ones first. The schema may be nil.
func fieldsOf(schema, args []byte) (fields []field) {
	var given map[string]json.RawMessage
	if json.Unmarshal(args, &given) != nil || given == nil {
		return []field{newField("arg0", "", property{}, args)}
	}
	var declared struct {
		Properties map[string]property
		Required   []string
	}
	_ = json.Unmarshal(schema, &declared) // what cannot be read leaves a field that goes by its value
	names := slices.AppendSeq(slices.Collect(maps.Keys(given)), maps.Keys(declared.Properties))
	rank := func(name string) uint { return uint(slices.Index(declared.Required, name)) }
	slices.SortFunc(names, func(a, b string) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a, b)) })
	for i, name := range slices.Compact(names) {
		f := newField(fmt.Sprint("arg", i), name, declared.Properties[name], given[name])
		f.Required = slices.Contains(declared.Required, name)
		fields = append(fields, f)
	}
	return fields
}

// newField falls back on JSON wherever a simpler control would not show the value exactly.
func newField(key, name string, p property, raw json.RawMessage) field {
	f := field{Key: key, Name: name, Help: p.Description, Control: jsonControl}
	var value any
	if raw != nil {
		_ = json.Unmarshal(raw, &value) // it was stored as JSON
		indented, _ := pretty(raw)
		f.Value = spellOut(indented)
	}
	kind := p.Type
	switch value.(type) {
	case string:
		kind = "string"
	case float64:
		kind = "number"
	case bool:
		kind = "boolean"
	default:
		if raw != nil {
			return f
		}
	}
	if kind == "boolean" && p.Enum == nil {
		p.Enum = []json.RawMessage{[]byte("true"), []byte("false")}
	}
	for _, allowed := range p.Enum {
		f.Choices = append(f.Choices, choice{string(allowed), strings.Trim(string(allowed), `"`)})
	}
	switch text, _ := value.(string); {
	case len(f.Choices) > 0 && (raw == nil || slices.ContainsFunc(f.Choices, func(c choice) bool { return c.Value == f.Value })):
		f.Control = choiceControl
	case kind == "string" && !strings.ContainsFunc(text, unseen):
		f.Control, f.Value = textControl, text
	case kind == "number" || kind == "integer":
		f.Control = numberControl
	}
	return f
}

// unseen is true of the characters that a form would drop, hide, or let reorder the rest.
func unseen(r rune) bool {
	return r != '\n' && r != '\t' &&
		unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// spellOut writes JSON's unseen characters as escapes.
func spellOut(text string) string {
	var spelt strings.Builder
	for _, r := range text {
		if !unseen(r) {
			spelt.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&spelt, `\u%04x`, unit)
		}
	}
	return spelt.String()
}

// Label tells apart names that differ only in what cannot be seen.
func (f field) Label() string { return cmp.Or(spellOut(f.Name), "Arguments") }

// Rows is the height of the field's text area, in a browser that cannot fit it to the text.
func (f field) Rows() int { return min(12, 1+strings.Count(f.Value, "\n")+len(f.Value)/80) }

// edited returns the arguments as a form has them, or nil if it changed none. An
// argument that was not touched keeps its exact JSON.
func edited(fields []field, args json.RawMessage, typed func(key string) string) (json.RawMessage, error) {
	var all map[string]json.RawMessage
	whole, changed := json.Unmarshal(args, &all) != nil || all == nil, false
	for _, f := range fields {
		text := typed(f.Key)
		if text == f.Value {
			continue
		}
		value := json.RawMessage(text)
		if f.Control == textControl {
			value, _ = json.Marshal(text) // a string cannot fail
		}
		switch changed = true; {
		case strings.TrimSpace(text) == "" && f.Control != textControl && !f.Required && !whole:
			delete(all, f.Name)
		case f.Control == numberControl && !isNumber(value):
			return nil, problem.New(problem.Invalid, "the argument %q must be a number", f.Name).WithHint("write it as 1234.5")
		case !json.Valid(value):
			return nil, problem.New(problem.Invalid, "the argument %q is not valid JSON", f.Name).WithHint(`text goes in "double quotes"`)
		case whole:
			return value, nil
		default:
			all[f.Name] = value
		}
	}
	if !changed {
		return nil, nil
	}
	return json.Marshal(all)
}

func isNumber(value json.RawMessage) bool {
	var n *float64
	return json.Unmarshal(value, &n) == nil && n != nil
}
