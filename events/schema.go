package events

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"github.com/goccy/go-json/jsontext"
	"github.com/goccy/go-json/v2"
)

// Family is a group of event types that share a subject, so that a reader can
// follow one family without reading the others.
type Family string

// Schema knows the payload and the family of every type of event.
type Schema struct {
	kinds map[string]kind
	// Users' own JSON in a payload may repeat a name, or hold broken text. Names must
	// still match exactly, so that other readers of a line see the same event.
	options json.Options
}

type kind struct {
	family  Family
	payload reflect.Type
}

// NewSchema returns the schema of the given payloads, one example of each type.
func NewSchema(families map[Family][]Payload) *Schema {
	s := &Schema{map[string]kind{}, json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))}
	for family, payloads := range families {
		for _, p := range payloads {
			s.kinds[p.EventType()] = kind{family, reflect.TypeOf(p).Elem()}
		}
	}
	return s
}

// Family returns the family of a type of event, or "" for an unknown type.
func (s *Schema) Family(eventType string) Family { return s.kinds[eventType].family }

// Types returns the name of every type of event, sorted.
func (s *Schema) Types() []string { return slices.Sorted(maps.Keys(s.kinds)) }

// Payload returns the struct that is the data of a type of event.
func (s *Schema) Payload(eventType string) reflect.Type { return s.kinds[eventType].payload }

// Decode parses one stored line.
func (s *Schema) Decode(line []byte) (e Event, err error) {
	_, err = s.decode(line, &e)
	return e, err
}

func (s *Schema) decode(line []byte, e *Event) (Family, error) {
	// Only a number and a time precede the type in a line, so it can be found
	// without parsing, and the line is then parsed once, payload and all.
	_, rest, _ := bytes.Cut(line, []byte(`type":"`))
	name, _, _ := bytes.Cut(rest, []byte(`"`))
	k, known := s.kinds[string(name)]
	if !known {
		return "", fmt.Errorf("unknown type %.40q", name)
	}
	e.Data = reflect.New(k.payload).Interface().(Payload)
	err := json.Unmarshal(line, e, s.options)
	if err == nil && (e.Type != string(name) || e.Data == nil) {
		err = fmt.Errorf("not a well-formed %s event", name)
	}
	return k.family, err
}
