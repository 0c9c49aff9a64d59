// Package openai is the model provider for OpenAI's Chat Completions and
// Embeddings protocols, which Ollama, vLLM and llama.cpp speak too. These
// services cache a prompt's beginning without being asked.
package openai

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/openai/openai-go/v3/shared"

	"github.com/kraal/kraal/orchestrator/extension"
)

// Provider is the extension, and its one adapter.
type Provider struct{}

// ID implements extension.Extension.
func (Provider) ID() string { return "openai" }

// Describe implements extension.Describer.
func (Provider) Describe() extension.Info {
	return extension.Info{Name: "OpenAI-compatible models", Description: "Reaches OpenAI, Ollama, vLLM, llama.cpp and other servers of that protocol", OnByDefault: true, OnWorkers: true}
}

// Start implements extension.Extension.
func (p Provider) Start(context.Context, extension.Env) (extension.Parts, error) {
	return extension.Parts{Adapters: []any{p}}, nil
}

// Protocol implements extension.ModelProvider.
func (p Provider) Protocol() string { return p.ID() }

// Open implements extension.ModelProvider. The model is an extension.Embedder and
// an extension.WebSearcher too.
func (Provider) Open(at extension.Endpoint) extension.Model {
	base := cmp.Or(at.URL, "https://api.openai.com/v1/")
	options := []option.RequestOption{option.WithBaseURL(base), option.WithMaxRetries(0)}
	if at.Key != "" {
		options = append(options, option.WithAPIKey(at.Key))
	}
	m := &model{
		name: at.Model, chat: sdk.NewChatCompletionService(options...),
		embeddings: sdk.NewEmbeddingService(options...), responses: responses.NewResponseService(options...),
	}
	if u, err := url.Parse(base); err == nil {
		m.official = strings.HasSuffix(u.Hostname(), ".openai.com") || strings.HasSuffix(u.Hostname(), ".azure.com")
	}
	return m
}

type model struct {
	name       string
	official   bool // it has the protocol's newer fields, and may refuse the older
	chat       sdk.ChatCompletionService
	embeddings sdk.EmbeddingService
	responses  responses.ResponseService
}

func (m *model) Reply(ctx context.Context, prompt extension.Prompt) (extension.Reply, error) {
	var response *http.Response
	completion, err := m.chat.New(ctx, m.request(prompt), option.WithResponseInto(&response))
	if err != nil {
		return extension.Reply{}, classify(err, response)
	} else if len(completion.Choices) == 0 {
		return extension.Reply{}, errors.New("the reply holds no message")
	}
	choice, usage := completion.Choices[0], completion.Usage
	cached := usage.PromptTokensDetails.CachedTokens
	reply := extension.Reply{
		Message: extension.Message{From: extension.FromModel, Text: cmp.Or(choice.Message.Content, choice.Message.Refusal)},
		Input:   usage.PromptTokens - cached, Cached: cached, Output: usage.CompletionTokens,
	}
	for _, call := range choice.Message.ToolCalls {
		reply.Calls = append(reply.Calls, extension.Call{ID: call.ID, Tool: call.Function.Name, Args: call.Function.Arguments})
	}
	switch {
	case choice.FinishReason == "content_filter" || choice.Message.Refusal != "":
		reply.Stop = extension.Refused
	case choice.FinishReason == "stop", choice.FinishReason == "", choice.FinishReason == "tool_calls" && len(reply.Calls) > 0:
	default: // "length", or a server's own word, such as vLLM's "abort"
		reply.Stop = extension.CutShort
	}
	return reply, nil
}

func (m *model) request(prompt extension.Prompt) sdk.ChatCompletionNewParams {
	request := sdk.ChatCompletionNewParams{Model: m.name, Messages: []sdk.ChatCompletionMessageParamUnion{sdk.SystemMessage(prompt.System)}}
	if limit := sdk.Int(int64(prompt.MaxOutput)); m.official {
		request.MaxCompletionTokens, request.PromptCacheKey = limit, sdk.String(prompt.Job)
	} else {
		request.MaxTokens = limit
	}
	for _, tool := range prompt.Tools {
		function := shared.FunctionDefinitionParam{Name: tool.Name, Description: sdk.String(tool.Description)}
		function.SetExtraFields(map[string]any{"parameters": tool.Parameters})
		request.Tools = append(request.Tools, sdk.ChatCompletionFunctionTool(function))
	}
	for _, message := range prompt.Messages {
		request.Messages = append(request.Messages, encode(message))
	}
	return request
}

func encode(message extension.Message) sdk.ChatCompletionMessageParamUnion {
	switch message.From {
	case extension.FromUser:
		return sdk.UserMessage(message.Text)
	case extension.FromTool:
		return sdk.ToolMessage(message.Text, message.Answers)
	}
	encoded := sdk.AssistantMessage(message.Text)
	for _, call := range message.Calls {
		encoded.OfAssistant.ToolCalls = append(encoded.OfAssistant.ToolCalls, sdk.ChatCompletionMessageToolCallUnionParam{
			OfFunction: &sdk.ChatCompletionMessageFunctionToolCallParam{
				ID: call.ID, Function: sdk.ChatCompletionMessageFunctionToolCallFunctionParam{Name: call.Tool, Arguments: string(call.Object())},
			},
		})
	}
	return encoded
}

func (m *model) Embed(ctx context.Context, texts []string) ([][]float64, error) {
	var response *http.Response
	request := sdk.EmbeddingNewParams{Model: m.name, Input: sdk.EmbeddingNewParamsInputUnion{OfArrayOfStrings: texts}}
	reply, err := m.embeddings.New(ctx, request, option.WithResponseInto(&response))
	if err != nil {
		return nil, classify(err, response)
	}
	vectors := make([][]float64, len(texts))
	for _, item := range reply.Data {
		if 0 <= item.Index && item.Index < int64(len(texts)) {
			vectors[item.Index] = item.Embedding
		}
	}
	for i, vector := range vectors {
		if len(vector) == 0 {
			return nil, fmt.Errorf("the reply has no vector for text %d of %d", i+1, len(texts))
		}
	}
	return vectors, nil
}

func classify(err error, response *http.Response) error {
	if response == nil || response.StatusCode < http.StatusBadRequest {
		return err
	}
	refusal, described := errors.AsType[*sdk.Error](err)
	if !described {
		refusal = &sdk.Error{}
	}
	e := extension.HTTPError(response, cmp.Or(refusal.Message, http.StatusText(response.StatusCode)))
	switch {
	case refusal.Code == "insufficient_quota", response.StatusCode == http.StatusNotImplemented: // waiting will not help
		e.Kind = extension.Rejection
	case refusal.Code == "context_length_exceeded", // OpenAI
		refusal.Type == "exceed_context_size_error",                 // llama.cpp
		strings.Contains(refusal.Message, "maximum context length"): // vLLM
		e.Kind = extension.Overflow
	case strings.HasPrefix(refusal.Message, "Failed to parse"), // llama.cpp
		strings.Contains(refusal.Message, "error parsing tool call"): // Ollama
		e.Kind = extension.Garbled
	}
	return e
}
