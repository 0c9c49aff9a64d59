package front

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"sync"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// maxRequest is the longest request in JSON, as it is over NATS.
const maxRequest = 1 << 20

// HTTP serves operations, files, streams of events and MCP to the holders of tokens.
type HTTP struct {
	*http.ServeMux
	HTTPConfig
}

// HTTPConfig is what the HTTP front works with.
type HTTPConfig struct {
	Service *service.Service
	Spool   string // a folder of its own, for uploads on their way to the blob store
	Version string
	Logger  *slog.Logger
}

// route is one endpoint, for both the router and the OpenAPI document.
type route struct {
	service.Operation // a GET's Request is its path and its query
	pattern, summary  string
	takes, gives      string // media types other than JSON
	// serve returns an error only if it has written nothing.
	serve func(w http.ResponseWriter, r *http.Request, call service.Call) error
}

// NewHTTP returns the handler of every route.
func NewHTTP(config HTTPConfig) *HTTP {
	h := &HTTP{http.NewServeMux(), config}
	routes := h.routes()
	for _, route := range routes {
		h.Handle(route.pattern, h.guarded(route))
	}
	document := sync.OnceValue(func() any { return openAPI(routes, h.Version) })
	h.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) { _ = respond(w, http.StatusOK, document()) })
	h.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	h.HandleFunc("GET /readyz", h.ready)
	h.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		refuse(w, http.StatusNotFound, problem.New(problem.NotFound, "there is no %.16s %.100q", r.Method, r.URL.Path).WithHint("see /openapi.json"))
	})
	return h
}

// ready asks the leader something, which it answers only while it can commit.
func (h *HTTP) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if _, err := h.Service.Call(ctx, service.Call{Caller: api.Caller{Role: api.Admin}}, api.ListWorkers.Name, nil); err != nil {
		refuse(w, http.StatusServiceUnavailable, problem.New(problem.Unavailable, "the server cannot take commands").WithHint("see its log"))
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}

// guarded admits a request to a route, and logs how it went.
func (h *HTTP) guarded(route route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		var session service.Session
		var err error = problem.New(problem.Forbidden, "the request has no token").WithHint("send Authorization: Bearer TOKEN; an admin makes one with `kraal token create`")
		if strings.EqualFold(scheme, "Bearer") {
			session, err = h.Service.Authenticate(r.Context(), strings.TrimSpace(token))
		}
		if err != nil && !problem.Is(err, problem.Forbidden) {
			refuse(w, http.StatusServiceUnavailable, problem.New(problem.Unavailable, "the token cannot be checked: %v", err).WithHint("send the request again"))
			return
		} else if err != nil {
			h.Logger.Warn("refused an HTTP client", "route", route.pattern, "from", r.RemoteAddr, "error", err)
			w.Header().Set("WWW-Authenticate", `Bearer realm="kraal"`)
			refuse(w, http.StatusUnauthorized, problem.From(err))
			return
		}
		ctx, release := within(r.Context(), session, w)
		defer release()
		call := newCall(session.Caller, r.Header.Get)
		if err = call.May(route.Name, route.Access); err == nil {
			err = route.serve(w, r.WithContext(ctx), call)
		}
		if err == nil {
			return
		}
		refusal := problem.From(err)
		if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
			refusal = problem.New(problem.TooLarge, "the request is larger than %d bytes", tooLarge.Limit).WithHint("send large content to /v1/uploads")
		} else if ctx.Err() != nil {
			refusal = problem.New(problem.Unavailable, "the request was cut short").WithHint("send it again")
		} else if status(refusal.Code) >= http.StatusInternalServerError {
			h.Logger.Error("an HTTP request failed", "route", route.pattern, "actor", call.Actor(), "error", err)
		}
		refuse(w, status(refusal.Code), refusal)
	}
}

// newCall reads a call's circumstances from the headers of either protocol.
func newCall(caller api.Caller, header func(string) string) service.Call {
	call := service.Call{Caller: caller.Aliased(header(api.AliasHeader)), Request: header(api.RequestHeader), Reason: header(api.ReasonHeader)}
	if reason, err := url.PathUnescape(call.Reason); err == nil {
		call.Reason = reason
	}
	return call
}

// within ends a request when its session does, even in the middle of a read or a write.
func within(ctx context.Context, session service.Session, w http.ResponseWriter) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(ctx)
	var mu sync.Mutex
	cut := func() {
		mu.Lock()
		defer mu.Unlock()
		if ctx.Err() == nil { // w is not ours after release
			connection := http.NewResponseController(w)
			_, _ = connection.SetReadDeadline(time.Now()), connection.SetWriteDeadline(time.Now())
			cancel()
		}
	}
	unwatch, disarm := context.AfterFunc(session.Standing, cut), func() bool { return false }
	if !session.Expires.IsZero() {
		disarm = time.AfterFunc(time.Until(session.Expires), cut).Stop
	}
	return ctx, func() {
		mu.Lock()
		defer mu.Unlock()
		_, _ = unwatch(), disarm()
		cancel()
	}
}

func respond(w http.ResponseWriter, status int, value any) error {
	body, err := json.Marshal(value)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(body, '\n')) // only the client could be told
	return nil
}

// failure is the body of every refusal.
type failure struct {
	Error *api.Error `json:"error"`
}

func refuse(w http.ResponseWriter, status int, refusal *api.Error) {
	if status == http.StatusTooManyRequests || status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
	}
	_ = respond(w, status, failure{refusal}) // three strings cannot fail
}

// described is an Operation for a route that is not one of the service's.
func described[Req, Resp any](name string, access api.Access) service.Operation {
	return service.Operation{Name: name, Access: access, Request: reflect.TypeFor[Req](), Response: reflect.TypeFor[Resp]()}
}
