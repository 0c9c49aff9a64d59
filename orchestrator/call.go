package orchestrator

import (
	"context"
	"encoding/json"
	"net/url"

	fastjson "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/orchestrator/api"
)

// Call carries out one operation. If it fails with anything but a refusal from
// the server, a change that it asked for may or may not have been made.
func Call[Req, Resp any](ctx context.Context, c *Client, op api.Op[Req, Resp], request Req) (response Resp, err error) {
	body, err := encode(request)
	if err != nil {
		return response, err
	}
	return invoke(ctx, c, op, body)
}

func encode(request any) (json.RawMessage, error) {
	body, err := json.Marshal(request)
	if err != nil {
		return nil, problem.New(problem.Invalid, "the request cannot be written as JSON: %v", err).WithHint("pass only values that JSON can hold")
	}
	return body, nil
}

func invoke[Req, Resp any](ctx context.Context, c *Client, op api.Op[Req, Resp], body json.RawMessage) (response Resp, err error) {
	reply, err := c.Invoke(ctx, op.Name, body)
	if err == nil {
		err = fastjson.Unmarshal(reply, &response)
	}
	return response, err
}

// Invoke is Call for an operation given by name. It is an api.Invoker.
func (c *Client) Invoke(ctx context.Context, op string, request json.RawMessage) (json.RawMessage, error) {
	// What a standby forwards may be a new job without an id, which a resend would double.
	return c.request(ctx, &nats.Msg{Subject: c.caller.Subject(op), Header: c.header(ctx), Data: request}, op != api.Forward.Name)
}

type reasonKey struct{}

// WithReason makes the changes asked for under ctx record why they were made.
func WithReason(ctx context.Context, reason string) context.Context {
	return context.WithValue(ctx, reasonKey{}, reason)
}

func reasonOf(ctx context.Context) string {
	reason, _ := ctx.Value(reasonKey{}).(string)
	return reason
}

// header returns the header of one command, and of each resend of it.
func (c *Client) header(ctx context.Context) nats.Header {
	h := nats.Header{api.RequestHeader: {api.NewID()}, api.PulseHeader: {"1"}}
	if c.alias != "" {
		h.Set(api.AliasHeader, c.alias)
	}
	if reason := reasonOf(ctx); reason != "" {
		h.Set(api.ReasonHeader, url.PathEscape(reason))
	}
	return h
}
