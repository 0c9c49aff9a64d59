package front

import (
	"context"
	"encoding/json"
	"net/http"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/internal/front/tools"
	"github.com/kraal/kraal/orchestrator/internal/service"
)

// caller carries out operations as one call's caller.
func (h *HTTP) caller(call service.Call) api.Invoker {
	return func(ctx context.Context, op string, request json.RawMessage) (json.RawMessage, error) {
		response, err := h.Service.Call(ctx, call, op, request)
		if err != nil {
			return nil, err
		}
		return json.Marshal(response)
	}
}

// mcp keeps no sessions: each request is its token's, and any server can answer it.
func (h *HTTP) mcp() handler {
	type invokerKey struct{}
	endpoint := sync.OnceValue(func() http.Handler {
		server := tools.NewServer(h.Version, nil, func(ctx context.Context, op string, request json.RawMessage) (json.RawMessage, error) {
			return ctx.Value(invokerKey{}).(api.Invoker)(ctx, op, request)
		})
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{
			Stateless: true, JSONResponse: true, MaxRequestBodyBytes: maxRequest,
			DisableLocalhostProtection: true, // no web page has the token, and a proxy on this machine passes on another Host
		})
	})
	return func(w http.ResponseWriter, r *http.Request, call service.Call) error {
		if err := tools.CheckRole(call.Role); err != nil {
			return err
		}
		call.Request = "" // a client may send the same headers with every request
		var invoke api.Invoker = func(ctx context.Context, op string, request json.RawMessage) (json.RawMessage, error) {
			ctx, cancel := context.WithCancel(ctx) // the SDK's context outlives the request's
			defer cancel()
			defer context.AfterFunc(r.Context(), cancel)()
			return h.caller(call)(ctx, op, request)
		}
		endpoint().ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), invokerKey{}, invoke)))
		return nil
	}
}
