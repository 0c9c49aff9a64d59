package audit_test

import (
	"cmp"
	"encoding"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/kraal/kraal/events"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/index"
)

const (
	module          = "github.com/kraal/kraal/"
	referenceMarker = "<!-- The rest is written by: go test ./orchestrator/audit -run Reference -update -->\n"
)

func TestTheReferenceListsEveryEventAndField(t *testing.T) {
	t.Parallel()
	const path = "../../docs/events.md"
	prose, listed, _ := strings.Cut(string(must(os.ReadFile(path))), referenceMarker)
	r := reference{comments: map[string]string{}, shapes: map[string]reflect.Type{}}
	want := r.write(api.NewSchema())
	if *update {
		must(0, os.WriteFile(path, []byte(prose+referenceMarker+want), 0o644))
	} else if diff := gocmp.Diff(listed, want); diff != "" {
		t.Errorf("docs/events.md is out of date; run go test ./orchestrator/audit -run Reference -update\n%s", diff)
	}
	for field := range reflect.TypeFor[events.Event]().Fields() {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); !strings.Contains(prose, "| `"+name+"` |") {
			t.Errorf("docs/events.md does not explain an event's %s", name)
		}
	}
}

// reference describes types in Markdown, with the comments that their source has.
type reference struct {
	comments map[string]string       // by package, type and field
	shapes   map[string]reflect.Type // the objects that fields have mentioned
}

func (r reference) write(schema *events.Schema) string {
	text := "\n## Types of event\n"
	for _, name := range schema.Types() {
		text += fmt.Sprintf("\n### `%s`\n\nFamily `%s`. %s", name, schema.Family(name), r.describe(schema.Payload(name)))
	}
	described := map[string]string{}
	for len(described) < len(r.shapes) {
		for name, shape := range maps.Clone(r.shapes) {
			described[name] = r.describe(shape)
		}
	}
	text += "\n## Objects within events\n"
	for _, name := range slices.Sorted(maps.Keys(described)) {
		text += fmt.Sprintf("\n### %s\n\n%s", name, described[name])
	}
	return text
}

func (r reference) describe(t reflect.Type) string {
	about, _, _ := strings.Cut(strings.TrimSuffix(r.comment(t, ""), "."), ". ")
	if rest, named := strings.CutPrefix(about, t.Name()+" "); named {
		about = "It " + rest
	}
	if about != "" {
		about += ".\n"
	}
	if rows := r.rows(t); rows != "" {
		return about + "\n| Field | Value | Notes |\n|---|---|---|\n" + rows
	}
	return about
}

func (r reference) rows(t reflect.Type) (rows string) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "" && field.Anonymous && field.Type.Kind() == reflect.Pointer:
			rows += r.rows(field.Type.Elem())
		case name == "" && field.Anonymous:
			rows += r.rows(field.Type)
		case name != "-" && field.IsExported():
			optional := map[bool]string{true: "?"}[strings.Contains(options, "omit")]
			rows += fmt.Sprintf("| `%s`%s | %s | %s |\n", cmp.Or(name, field.Name), optional, r.value(field.Type), r.comment(t, field.Name))
		}
	}
	return rows
}

func (r reference) value(t reflect.Type) string {
	switch kind := t.Kind(); {
	case kind == reflect.Pointer:
		return r.value(t.Elem())
	case t == reflect.TypeFor[json.RawMessage]() || kind == reflect.Interface:
		return "any JSON"
	case t == reflect.TypeFor[time.Time]():
		return "time"
	case t == reflect.TypeFor[api.Duration]():
		return "duration"
	case kind == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return "string"
	case kind == reflect.Bool:
		return "boolean"
	case kind == reflect.Slice && t.Elem().Kind() == reflect.Uint8:
		return "base64"
	case kind == reflect.Slice || kind == reflect.Array:
		return "list of " + r.value(t.Elem())
	case kind == reflect.Map:
		return "map of " + r.value(t.Elem())
	case kind != reflect.Struct:
		return "number"
	case strings.HasPrefix(t.Name(), "Spill["):
		return "spill of " + r.value(t.Field(0).Type)
	}
	name := t.Name()
	if other := r.shapes[name]; other != nil && other != t {
		name = filepath.Base(t.PkgPath()) + name
	}
	r.shapes[name] = t
	return fmt.Sprintf("[%s](#%s)", name, strings.ToLower(name))
}

// comment returns the comment on a field, or for "" on the type, as one line.
func (r reference) comment(t reflect.Type, field string) string {
	dir := strings.TrimPrefix(t.PkgPath(), module)
	if _, read := r.comments[dir]; !read {
		r.comments[dir] = ""
		for _, path := range must(filepath.Glob(filepath.Join("../..", dir, "*.go"))) {
			r.readComments(dir, must(parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)))
		}
	}
	return strings.ReplaceAll(strings.Join(strings.Fields(r.comments[dir+"."+t.Name()+"."+field]), " "), "|", `\|`)
}

func (r reference) readComments(dir string, file *ast.File) {
	var declaration *ast.GenDecl
	var key string
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.GenDecl:
			declaration = node
		case *ast.FuncDecl:
			key = ""
		case *ast.TypeSpec:
			key = dir + "." + node.Name.Name + "."
			r.comments[key] = cmp.Or(node.Doc, declaration.Doc).Text()
		case *ast.Field:
			for _, name := range node.Names {
				r.comments[key+name.Name] = cmp.Or(node.Comment, node.Doc).Text()
			}
		}
	}
}

// The log is written by encoding/json and read by a faster library.
func TestEveryFieldSurvivesTheLog(t *testing.T) {
	t.Parallel()
	schema := api.NewSchema()
	for _, name := range schema.Types() {
		data := reflect.New(schema.Payload(name))
		fill(data.Elem())
		e := events.Event{Seq: 1, Type: name, Data: data.Interface().(events.Payload)}
		got, err := schema.Decode(must(json.Marshal(e)))
		if err != nil || !reflect.DeepEqual(got, e) {
			t.Errorf("%s: %v\n got %s\nwant %s", name, err, must(json.Marshal(got)), must(json.Marshal(e)))
		}
	}
}

// fill leaves no part of v that JSON has at its zero value.
func fill(v reflect.Value) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[time.Time]():
		v.Set(reflect.ValueOf(time.Date(2030, 1, 2, 3, 4, 5, 6000, time.UTC)))
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		v.SetBytes([]byte(`{"a":[null,1e3]}`))
	case kind == reflect.String:
		v.SetString("<\"é\u2028😀\\\n>")
	case kind == reflect.Bool:
		v.SetBool(true)
	case v.CanInt():
		v.SetInt(100)
	case v.CanUint():
		v.SetUint(100)
	case v.CanFloat():
		v.SetFloat(0.25)
	case kind == reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		fill(v.Elem())
	case kind == reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		fill(v.Index(0))
	case kind == reflect.Map:
		key, value := reflect.New(v.Type().Key()).Elem(), reflect.New(v.Type().Elem()).Elem()
		fill(key)
		fill(value)
		v.Set(reflect.MakeMap(v.Type()))
		v.SetMapIndex(key, value)
	case kind == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() && field.Tag.Get("json") != "-" {
				fill(value)
			}
		}
	}
}

// Records pass through yet another library on their way to an index or an archive.
func TestEveryFieldSurvivesTheIndex(t *testing.T) {
	t.Parallel()
	full, bare := new(api.Record), &api.Record{ID: api.NewID(), Spec: &api.Spec{}}
	fill(reflect.ValueOf(full).Elem())
	full.ID = api.NewID()
	archive := must(index.NewArchive())
	defer archive.Close()
	must(0, archive.Add([]*api.Record{bare, full}))
	for _, job := range []*api.Record{bare, full} {
		if got := must(archive.Job(job.ID)); !reflect.DeepEqual(got, job) {
			t.Errorf("\n got %s\nwant %s", must(json.Marshal(got)), must(json.Marshal(job)))
		}
	}
}
