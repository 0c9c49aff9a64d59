package front

import (
	"fmt"
	"maps"
	"net/http"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/kraal/kraal/orchestrator/api"
)

const schemaPrefix = "#/components/schemas/"

// openAPI describes routes. The schemas come from the operations' Go types.
func openAPI(routes []route, version string) *huma.OpenAPI {
	schemas := huma.NewMapRegistry(schemaPrefix, schemaName)
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0", Info: &huma.Info{Title: "Kraal", Version: version},
		Components: &huma.Components{Schemas: schemas, SecuritySchemes: map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}},
		Security:   []map[string][]string{{"token": {}}},
	}
	content := func(mediaType string, t reflect.Type) map[string]*huma.MediaType {
		file := &huma.Schema{Type: huma.TypeString, Format: "binary"}
		switch mediaType {
		case "":
			return map[string]*huma.MediaType{"application/json": {Schema: schemas.Schema(t, true, "")}}
		case multipart:
			return map[string]*huma.MediaType{mediaType: {Schema: &huma.Schema{
				Type: huma.TypeObject, Properties: map[string]*huma.Schema{"file": {Type: huma.TypeArray, Items: file}},
			}}}
		}
		return map[string]*huma.MediaType{mediaType: {Schema: file}}
	}
	words := regexp.MustCompile(`[a-z0-9]+`)
	for _, route := range routes {
		method, template, _ := strings.Cut(strings.Replace(route.pattern, "...}", "}", 1), " ")
		op := &huma.Operation{
			Method: method, Path: template, Summary: route.summary, Tags: []string{strings.Split(route.Name, ".")[0]},
			OperationID: strings.Join(words.FindAllString(strings.ToLower(method+" "+strings.TrimPrefix(template, "/v1")), -1), "_"),
			Description: fmt.Sprint("Roles: ", slices.DeleteFunc(api.Roles(), func(r api.Role) bool { return !route.Access.Allows(r) })),
			Responses: map[string]*huma.Response{
				"200":     {Description: "Done", Content: content(route.gives, route.Response)},
				"default": {Description: "Refused", Content: content("", reflect.TypeFor[failure]())},
			},
		}
		if method == http.MethodPost {
			op.RequestBody = &huma.RequestBody{Content: content(route.takes, route.Request)}
		}
		if method == http.MethodGet || route.takes != "" {
			known := parameters(route.Request)
			for _, name := range slices.Sorted(maps.Keys(known)) {
				parameter := &huma.Param{Name: name, In: "query", Schema: schemas.Schema(known[name], true, "")}
				if strings.Contains(template, "{"+name+"}") {
					parameter.In, parameter.Required = "path", true
				}
				op.Parameters = append(op.Parameters, parameter)
			}
		}
		document.AddOperation(op)
	}
	allowNulls(schemas)
	return document
}

// allowNulls marks the fields that point at a struct, which JSON gives as null
// when they are unset. huma takes them for always present.
func allowNulls(schemas huma.Registry) {
	for name, schema := range schemas.Map() {
		for _, field := range reflect.VisibleFields(schemas.TypeFromRef(schemaPrefix + name)) {
			key := field.Tag.Get("json")
			if property := schema.Properties[key]; property != nil && property.Ref != "" && field.Type.Kind() == reflect.Pointer {
				schema.Properties[key] = &huma.Schema{AnyOf: []*huma.Schema{property, {Type: "null"}}}
			}
		}
	}
}

// schemaName tells apart the types of one name in different packages.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name := huma.DefaultSchemaNamer(t, hint)
	if in := t.PkgPath(); in != "" && in != reflect.TypeFor[api.Job]().PkgPath() {
		return path.Base(in) + "." + name
	}
	return name
}
