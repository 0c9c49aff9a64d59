package extension_test

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/extension/bundled/anthropic"
	"github.com/kraal/kraal/orchestrator/extension/bundled/openai"
	"github.com/kraal/kraal/orchestrator/internal/modeltest"
)

var providers = map[string]extension.ModelProvider{"openai": openai.Provider{}, "anthropic": anthropic.Provider{}}

// converse sends messages to a model that gives one reply, and returns both ends of the exchange.
func converse(t *testing.T, provider, key string, reply modeltest.Reply, messages ...extension.Message) (modeltest.Request, extension.Reply, error) {
	requests := make(chan modeltest.Request, 10)
	server := modeltest.Start(t, func(r modeltest.Request) modeltest.Reply { requests <- r; return reply })
	got, err := providers[provider].Open(extension.Endpoint{Model: "m", URL: server.URL(provider), Key: key}).Reply(t.Context(), extension.Prompt{
		System: "Be brief.", MaxOutput: 100, Messages: append([]extension.Message{{Text: "Hello"}}, messages...),
		Tools: []extension.Tool{{Name: "add", Description: "Adds", Parameters: json.RawMessage(`{"type":"object","properties":{"a":{"type":"number"}}}`)}},
	})
	if len(requests) != 1 {
		t.Fatalf("the model got %d requests, want 1; the call ended in %v", len(requests), err)
	}
	return <-requests, got, err
}

func TestProvidersCarryCallsAndResults(t *testing.T) {
	for name := range providers {
		t.Run(name, func(t *testing.T) {
			say := modeltest.Reply{Text: "Adding", Thinking: "Hm", Calls: []modeltest.Call{{Tool: "add", Args: `{"a":1}`}, {Tool: "add", Args: `{"a":`}}}
			first, reply, err := converse(t, name, "sesame", say)
			if err != nil || reply.Text != "Adding" || len(reply.Calls) != 2 || reply.Calls[0].Args != `{"a":1}` || reply.Stop != extension.Complete {
				t.Fatalf("got %+v, %v", reply, err)
			}
			if first.Key != "sesame" || first.System != "Be brief." || !strings.Contains(first.Body, `"a":{"type":"number"}`) {
				t.Errorf("the model got %+v", first)
			}
			if reply.Input+reply.Cached != int64(len(first.Body)/4) || reply.Cached != modeltest.Cached || reply.Output != modeltest.Output {
				t.Errorf("the usage is %+v", reply)
			}
			second, _, err := converse(t, name, "", modeltest.Reply{Text: "Done"}, reply.Message,
				extension.Message{From: extension.FromTool, Answers: reply.Calls[0].ID, Text: "1"},
				extension.Message{From: extension.FromTool, Answers: reply.Calls[1].ID, Text: "not JSON", Failed: true},
				extension.Message{Text: "Hurry"})
			if err != nil || len(second.Messages) != 5 || second.Last() != "Hurry" {
				t.Fatalf("the model got %+v, %v", second.Messages, err)
			}
			if name == "anthropic" && (!strings.Contains(second.Body, `"signature":"signed"`) || strings.Count(second.Body, `"cache_control"`) != 2) {
				t.Errorf("the reasoning or a cache marker is missing from %s", second.Body)
			}
		})
	}
}

func TestProvidersTakeNoKeyFromTheEnvironment(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "private")
	t.Setenv("ANTHROPIC_API_KEY", "private")
	for name := range providers {
		if request, _, _ := converse(t, name, "", modeltest.Reply{Text: "Hi"}); request.Key != "" {
			t.Errorf("%s sent the key %q", name, request.Key)
		}
	}
}

func TestProvidersSayWhyAReplyStopped(t *testing.T) {
	for name := range providers {
		for want, say := range map[extension.Stop]modeltest.Reply{extension.CutShort: {Text: "It", CutShort: true}, extension.Refused: {Refused: true}} {
			if _, reply, err := converse(t, name, "", say); err != nil || reply.Stop != want {
				t.Errorf("%s: got %v, %v; want %v", name, reply.Stop, err, want)
			}
		}
	}
}

func TestAnUnknownStopIsNoAnswer(t *testing.T) {
	for _, reason := range []string{"abort", "tool_calls"} {
		body := `{"choices": [{"message": {"content": "It is"}, "finish_reason": "` + reason + `"}]}`
		if _, reply, err := converse(t, "openai", "", modeltest.Reply{Status: 200, Text: body}); err != nil || reply.Stop != extension.CutShort {
			t.Errorf("%s: got %v, %v", reason, reply.Stop, err)
		}
	}
}

func TestCompatibleServersMayBendTheProtocol(t *testing.T) {
	const body = `{"usage": null, "choices": [{"finish_reason": null, "message": {"content": null, "refusal": null,
		"tool_calls": [{"id": 7, "function": {"name": "add", "arguments": {"a":1}}}]}}]}`
	_, reply, err := converse(t, "openai", "", modeltest.Reply{Status: 200, Text: body})
	if want := []extension.Call{{ID: "7", Tool: "add", Args: `{"a":1}`}}; err != nil || reply.Text != "" || reply.Stop != extension.Complete || !slices.Equal(reply.Calls, want) {
		t.Errorf("got %+v, %v", reply, err)
	}
}

func TestAReplyPastTheLimitIsRefused(t *testing.T) {
	body := `{"choices": [{"message": {"content": "` + strings.Repeat("a", 32<<20) + `"}}]}`
	_, _, err := converse(t, "openai", "", modeltest.Reply{Status: 200, Text: body})
	if got, ok := errors.AsType[*extension.ModelError](err); !ok || got.Kind != extension.Rejection || !strings.Contains(got.Message, "32 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestProvidersClassifyRefusals(t *testing.T) {
	for _, c := range []struct {
		provider string
		status   int
		body     string
		want     extension.ModelErrorKind
	}{
		{"openai", 429, `{"error":{"message":"slow down","code":"rate_limit_exceeded"}}`, extension.Outage},
		{"openai", 429, `{"error":{"message":"no credit","code":"insufficient_quota"}}`, extension.Rejection},
		{"openai", 401, `{"error":{"message":"wrong key","code":"invalid_api_key"}}`, extension.Rejection},
		{"openai", 400, `{"error":{"message":"too long","code":"context_length_exceeded"}}`, extension.Overflow},
		{"openai", 400, `{"error":{"code":400,"message":"too long","type":"exceed_context_size_error"}}`, extension.Overflow},
		{"openai", 404, `<html>nothing here</html>`, extension.Rejection},
		{"openai", 502, `<html>bad gateway</html>`, extension.Outage},
		{"anthropic", 529, `{"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`, extension.Outage},
		{"anthropic", 400, `{"type":"error","error":{"type":"invalid_request_error","message":"prompt is too long: 9 > 8"}}`, extension.Overflow},
		{"anthropic", 403, `{"type":"error","error":{"type":"permission_error","message":"no"}}`, extension.Rejection},
		{"anthropic", 404, `<html>nothing here</html>`, extension.Rejection},
	} {
		_, _, err := converse(t, c.provider, "", modeltest.Reply{Status: c.status, Text: c.body, RetryAfter: "7"})
		if got, ok := errors.AsType[*extension.ModelError](err); !ok || got.Kind != c.want || got.Wait != 7*time.Second {
			t.Errorf("%s, %d %s: got %#v, want kind %d", c.provider, c.status, c.body, err, c.want)
		}
	}
}
