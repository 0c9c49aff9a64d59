package front

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library/load"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

const (
	multipart   = "multipart/form-data"
	eventStream = "text/event-stream"
)

// routes has POST /v1/<name> for every operation, a resource for the commonest,
// and what only HTTP can do.
func (h *HTTP) routes() (routes []route) {
	resources := map[string]string{
		api.SubmitJob.Name: "POST /v1/jobs", api.ListJobs.Name: "GET /v1/jobs", api.ShowJob.Name: "GET /v1/jobs/{id}",
		api.WaitJob.Name: "GET /v1/jobs/{id}/wait", api.ListFiles.Name: "GET /v1/jobs/{id}/files",
		api.ReadInbox.Name: "GET /v1/inbox", api.ListSkills.Name: "GET /v1/skills", api.ViewSkill.Name: "GET /v1/skills/{name}",
	}
	for _, op := range h.Service.Operations() {
		routes = append(routes, route{Operation: op, pattern: "POST /v1/" + op.Name, summary: op.Name, serve: h.operate(op)})
		if pattern := resources[op.Name]; pattern != "" {
			routes = append(routes, route{Operation: op, pattern: pattern, summary: "The same as " + op.Name, serve: h.operate(op)})
		}
	}
	return append(routes, []route{
		{
			described[api.None, api.Upload]("job.upload", api.Agents), "POST /v1/uploads",
			"Store files, and get the upload to name in a job", multipart, "", h.limited(h.upload),
		}, {
			described[download, api.None]("job.download", api.Readers), "GET /v1/jobs/{id}/files/{path...}",
			"Stream one file of a job", "", "application/octet-stream", h.limited(h.download),
		}, {
			described[packageOptions, load.Result]("library.add", api.Admins), "POST /v1/packages",
			"Install a .zip or .skill archive, or one .md", multipart, "", h.addPackage,
		}, {
			described[noticesQuery, api.None]("job.notices", api.Readers), "GET /v1/notices",
			"Stream an agent's notices, after the cursor or Last-Event-ID", "", eventStream, h.notices,
		}, {
			described[eventsQuery, api.None]("audit.events", api.Auditors), "GET /v1/events",
			"Stream the log, after the cursor or Last-Event-ID", "", eventStream, h.limited(h.events),
		}, {
			described[api.None, api.None]("server.metrics", api.Auditors), "GET /metrics",
			"Prometheus metrics", "", "text/plain", h.limited(newMetrics(h.Service).serve),
		}, {
			described[any, any]("mcp", api.Agents), "POST /mcp",
			"MCP over streamable HTTP, for an agent's token", "", "", h.mcp(),
		}, {
			described[api.None, api.None]("mcp", api.Agents), "GET /mcp",
			"Always 405: this MCP server sends nothing unasked", "", "", func(w http.ResponseWriter, _ *http.Request, _ service.Call) error {
				w.Header().Set("Allow", http.MethodPost)
				w.WriteHeader(http.StatusMethodNotAllowed)
				return nil
			},
		},
	}...)
}

type handler = func(http.ResponseWriter, *http.Request, service.Call) error

func (h *HTTP) operate(op service.Operation) handler {
	return func(w http.ResponseWriter, r *http.Request, call service.Call) (err error) {
		var request []byte
		if r.Method == http.MethodPost {
			request, err = io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequest))
		} else {
			request, err = queryAsJSON(r, op.Request)
		}
		if err != nil {
			return err
		}
		response, err := h.Service.Call(r.Context(), call, op.Name, request)
		if err != nil {
			return err
		}
		return respond(w, http.StatusOK, response)
	}
}

// limited counts a request that does not go through Service.Call.
func (h *HTTP) limited(serve handler) handler {
	return func(w http.ResponseWriter, r *http.Request, call service.Call) error {
		done, err := h.Service.Admit(call.Caller)
		if err != nil {
			return err
		}
		defer done()
		return serve(w, r, call)
	}
}

// parameters returns the fields of a request that a URL can give, by name.
func parameters(request reflect.Type) map[string]reflect.Type {
	found := map[string]reflect.Type{}
	for _, field := range reflect.VisibleFields(request) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if kind := field.Type.Kind(); name != "" && name != "-" && (kind == reflect.String || kind <= reflect.Uint64) {
			found[name] = field.Type
		}
	}
	return found
}

// queryAsJSON returns the request that a URL's path and query stand for.
func queryAsJSON(r *http.Request, request reflect.Type) ([]byte, error) {
	known, given := parameters(request), r.URL.Query()
	for name := range known {
		if value := r.PathValue(name); value != "" {
			given.Set(name, value)
		}
	}
	fields := map[string]any{}
	for name := range given {
		switch t, value := known[name], given.Get(name); {
		case t == nil:
			return nil, problem.New(problem.Invalid, "there is no parameter %.64q", name).WithHint("use any of %v", slices.Sorted(maps.Keys(known)))
		case t.Kind() == reflect.String:
			fields[name] = value
		case json.Unmarshal([]byte(value), reflect.New(t).Interface()) != nil:
			return nil, problem.New(problem.Invalid, "the parameter %s cannot be %.64q", name, value).WithHint("it takes a value of the type %s", t.Kind())
		default:
			fields[name] = json.RawMessage(value)
		}
	}
	return json.Marshal(fields)
}

// query reads a URL's path and query into a Req.
func query[Req any](r *http.Request) (request Req, err error) {
	data, err := queryAsJSON(r, reflect.TypeFor[Req]())
	if err == nil {
		err = json.Unmarshal(data, &request)
	}
	return request, err
}
