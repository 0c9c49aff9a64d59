package front_test

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// allowed says again, and not by way of Access.Allows, who has each level of access.
func allowed(access string, role api.Role) bool {
	return slices.Contains(map[string][]api.Role{
		"Admins":   {api.Admin},
		"Agents":   {api.Admin, api.Agent},
		"Readers":  {api.Admin, api.Agent, api.Auditor},
		"Auditors": {api.Admin, api.Auditor},
		"Workers":  {api.Admin, api.Worker},
	}[access], role)
}

// definedOperations reads each operation's name and access from package api's
// source, so one that is defined and not served fails too.
func definedOperations(t *testing.T) map[string]string {
	operations := map[string]string{}
	for _, path := range must(filepath.Glob("../../api/*.go"))(t) {
		for n := range ast.Preorder(must(parser.ParseFile(token.NewFileSet(), path, nil, 0))(t)) {
			if literal, ok := n.(*ast.CompositeLit); ok {
				if generic, ok := literal.Type.(*ast.IndexListExpr); ok && fmt.Sprint(generic.X) == "Op" {
					operations[must(strconv.Unquote(literal.Elts[0].(*ast.BasicLit).Value))(t)] = fmt.Sprint(literal.Elts[1])
				}
			}
		}
	}
	want(t, "job.review's access", operations["job.review"], "Admins")
	return operations
}

// A malformed request changes nothing, and is read only once the role has passed.
func TestEveryRoleAgainstEveryOperationOnEveryFront(t *testing.T) {
	t.Parallel()
	k, operations := start(t), definedOperations(t)
	for _, role := range api.Roles() {
		h := hold(t, k, role, "someone")
		for front, invoke := range map[string]api.Invoker{"NATS": h.client().Invoke, "HTTP": h.overHTTP} {
			for name, access := range operations {
				expected := problem.Forbidden
				if allowed(access, role) {
					expected = problem.Invalid
				} else if access == "Nodes" && front == "HTTP" {
					expected = problem.NotFound
				}
				want(t, fmt.Sprint(role, " calls ", name, " over ", front), code(invoke(t.Context(), name, json.RawMessage("{"))), expected)
			}
		}
		_, err := h.mcp()
		want(t, fmt.Sprint(role, " gets MCP tools"), err == nil, role == api.Agent)
	}
}

func TestEveryRouteIsDocumentedAndGuarded(t *testing.T) {
	t.Parallel()
	k, operations := start(t), definedOperations(t)
	nobody := holder{t: t, k: k, token: api.NewToken{Text: "kraal.admin.root.guess"}}
	_, text := nobody.http("GET /openapi.json", "")
	paths := parse[struct{ Paths map[string]map[string]any }](t, text).Paths
	access := map[string]string{
		"POST /v1/jobs": "Agents", "POST /v1/uploads": "Agents", "POST /v1/packages": "Admins", "GET /v1/events": "Auditors", "GET /metrics": "Auditors",
	}
	for name, level := range operations {
		want(t, name+" is documented", paths["/v1/"+name]["post"] != nil, level != "Nodes")
	}
	var holders []holder
	for _, role := range api.Roles() {
		holders = append(holders, hold(t, k, role, "someone"))
	}
	for path, methods := range paths {
		for method := range methods {
			route := strings.ToUpper(method) + " " + path
			status, _ := nobody.http(route, "{")
			want(t, route+" without a valid token", status, http.StatusUnauthorized)
			if path == "/mcp" || operations[strings.TrimPrefix(path, "/v1/")] != "" {
				continue
			} else if access[route] == "" {
				access[route] = "Readers"
			}
			for _, h := range holders {
				status, body := h.open(route+"?nonsense=1", "{")
				_ = body.Close()
				want(t, fmt.Sprint(h.Role, " may ", route), status != http.StatusForbidden, allowed(access[route], h.Role))
			}
		}
	}
}
