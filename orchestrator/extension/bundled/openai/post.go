package openai

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/kraal/kraal/orchestrator/extension"
)

// maxAnswer is several times the largest answer, which is a batch of embeddings.
const maxAnswer = 32 << 20

type object = map[string]any

// text is a string of the protocol. Compatible servers put other values in its
// place, such as an object for a call's arguments, and those stay as their JSON.
type text string

func (t *text) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(t)) != nil {
		*t = text(data)
	}
	return nil
}

// post makes one request, and decodes its answer into reply.
func (m *model) post(ctx context.Context, path string, body object, reply any) error {
	address, err := url.JoinPath(m.URL, path)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json"}}
	if m.Key != "" {
		request.Header.Set("Authorization", "Bearer "+m.Key)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer+1))
	switch {
	case response.StatusCode >= http.StatusBadRequest:
		return classify(response, answer)
	case len(answer) > maxAnswer:
		return &extension.ModelError{Kind: extension.Rejection, Message: fmt.Sprintf("its reply passes the limit of %d MiB", maxAnswer>>20)}
	case err == nil:
		err = json.Unmarshal(answer, reply)
	}
	if err != nil {
		return fmt.Errorf("its reply cannot be read: %w", err)
	}
	return nil
}

func classify(response *http.Response, answer []byte) error {
	var body struct {
		Error struct{ Message, Type, Code text }
	}
	_ = json.Unmarshal(answer, &body) // of a proxy's page, only the status counts
	refusal, message := body.Error, string(body.Error.Message)
	e := extension.HTTPError(response, cmp.Or(message, http.StatusText(response.StatusCode)))
	switch {
	case refusal.Code == "insufficient_quota", response.StatusCode == http.StatusNotImplemented: // waiting will not help
		e.Kind = extension.Rejection
	case refusal.Code == "context_length_exceeded", // OpenAI
		refusal.Type == "exceed_context_size_error",         // llama.cpp
		strings.Contains(message, "maximum context length"): // vLLM
		e.Kind = extension.Overflow
	case strings.HasPrefix(message, "Failed to parse"), // llama.cpp
		strings.Contains(message, "error parsing tool call"): // Ollama
		e.Kind = extension.Garbled
	}
	return e
}
