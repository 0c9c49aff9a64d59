// Package anthropic is the model provider for Anthropic's Messages protocol. It
// streams, as the service requires of a call that may take long, and asks for
// both the system prompt and the whole conversation to be cached.
package anthropic

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/anthropics/anthropic-sdk-go/v2/packages/param"

	"github.com/kraal/kraal/orchestrator/extension"
)

// Provider is the extension, and its one adapter.
type Provider struct{}

// ID implements extension.Extension.
func (Provider) ID() string { return "anthropic" }

// Describe implements extension.Describer.
func (Provider) Describe() extension.Info {
	return extension.Info{Name: "Anthropic models", Description: "Reaches Claude through the Messages protocol", OnByDefault: true, OnWorkers: true}
}

// Start implements extension.Extension.
func (p Provider) Start(context.Context, extension.Env) (extension.Parts, error) {
	return extension.Parts{Adapters: []any{p}}, nil
}

// Protocol implements extension.ModelProvider.
func (p Provider) Protocol() string { return p.ID() }

// Open implements extension.ModelProvider. The model is an extension.WebSearcher too.
func (Provider) Open(at extension.Endpoint) extension.Model {
	options := []option.RequestOption{option.WithBaseURL(cmp.Or(at.URL, "https://api.anthropic.com/")), option.WithMaxRetries(0)}
	if at.Key != "" {
		options = append(options, option.WithAPIKey(at.Key))
	}
	return &model{at.Model, sdk.NewMessageService(options...)}
}

type model struct {
	name     string
	messages sdk.MessageService
}

func (m *model) Reply(ctx context.Context, prompt extension.Prompt) (extension.Reply, error) {
	message, err := m.send(ctx, m.request(prompt))
	if err != nil {
		return extension.Reply{}, err
	}
	return decode(message)
}

// SearchWeb is a conversation of its own, in which the model may only search.
func (m *model) SearchWeb(ctx context.Context, query string) (pages []extension.Page, _ extension.Reply, _ error) {
	message, err := m.send(ctx, sdk.MessageNewParams{
		Model: m.name, MaxTokens: 1024,
		Tools:    []sdk.ToolUnionParam{{OfWebSearchTool20250305: &sdk.WebSearchTool20250305Param{MaxUses: sdk.Int(1)}}},
		Messages: []sdk.MessageParam{sdk.NewUserMessage(sdk.NewTextBlock("Search the web once for this, then say only \"done\": " + query))},
	})
	if err != nil {
		return nil, extension.Reply{}, err
	}
	reply, _ := decode(message) // only its usage counts
	err = extension.ErrNoSearch
	for _, block := range message.Content {
		if block.Type != "web_search_tool_result" {
			continue
		}
		found := block.AsWebSearchToolResult().Content
		if err = nil; found.ErrorCode != "" {
			err = errors.New(string(found.ErrorCode))
		}
		for _, page := range found.OfWebSearchResultBlockArray {
			pages = append(pages, extension.Page{URL: page.URL, Title: page.Title})
		}
	}
	return pages, reply, err
}

func (m *model) send(ctx context.Context, request sdk.MessageNewParams) (message sdk.Message, _ error) {
	stream := m.messages.NewStreaming(ctx, request)
	defer stream.Close()
	for stream.Next() {
		if err := message.Accumulate(stream.Current()); err != nil {
			return message, err
		}
	}
	if err := stream.Err(); err != nil {
		return message, classify(err)
	} else if message.StopReason == "" {
		return message, errors.New("the reply broke off")
	}
	return message, nil
}

func (m *model) request(prompt extension.Prompt) sdk.MessageNewParams {
	cache := sdk.NewCacheControlEphemeralParam()
	request := sdk.MessageNewParams{
		Model: m.name, MaxTokens: int64(prompt.MaxOutput), CacheControl: cache,
		System: []sdk.TextBlockParam{{Text: prompt.System, CacheControl: cache}},
	}
	for _, tool := range prompt.Tools {
		request.Tools = append(request.Tools, sdk.ToolUnionParam{OfTool: &sdk.ToolParam{
			Name: tool.Name, Description: sdk.String(tool.Description), InputSchema: param.Override[sdk.ToolInputSchemaParam](tool.Parameters),
		}})
	}
	var pending []sdk.ContentBlockParamUnion // the results of one message's calls must come back in one message
	for _, message := range prompt.Messages {
		switch blocks := encode(message); {
		case message.From != extension.FromModel:
			pending = append(pending, blocks...)
		case len(blocks) > 0:
			request.Messages = append(request.Messages, sdk.NewUserMessage(pending...), sdk.NewAssistantMessage(blocks...))
			pending = nil
		}
	}
	request.Messages = append(request.Messages, sdk.NewUserMessage(pending...))
	return request
}

func encode(message extension.Message) (blocks []sdk.ContentBlockParamUnion) {
	if message.From == extension.FromTool {
		return append(blocks, sdk.NewToolResultBlock(message.Answers, message.Text, message.Failed))
	}
	var native []json.RawMessage
	if json.Unmarshal(message.Native, &native) == nil {
		for _, block := range native {
			blocks = append(blocks, param.Override[sdk.ContentBlockParamUnion](block))
		}
		return blocks
	}
	if strings.TrimSpace(message.Text) != "" { // the service refuses a blank block
		blocks = append(blocks, sdk.NewTextBlock(message.Text))
	}
	for _, call := range message.Calls {
		blocks = append(blocks, sdk.NewToolUseBlock(call.ID, call.Object(), call.Tool))
	}
	return blocks
}

func decode(message sdk.Message) (reply extension.Reply, err error) {
	usage := message.Usage
	reply.From = extension.FromModel
	reply.Input, reply.Cached, reply.Output = usage.InputTokens+usage.CacheCreationInputTokens, usage.CacheReadInputTokens, usage.OutputTokens
	var native []json.RawMessage
	plain := true
	for _, block := range message.Content {
		switch block.Type {
		case "text":
			if strings.TrimSpace(block.Text) == "" {
				continue
			}
			reply.Text += block.Text
		case "tool_use":
			reply.Calls = append(reply.Calls, extension.Call{ID: block.ID, Tool: block.Name, Args: string(block.Input)})
		default:
			plain = false
		}
		native = append(native, json.RawMessage(block.RawJSON()))
	}
	if !plain {
		reply.Native, err = json.Marshal(native)
	}
	switch message.StopReason {
	case sdk.StopReasonMaxTokens, sdk.StopReasonModelContextWindowExceeded, sdk.StopReasonPauseTurn:
		reply.Stop = extension.CutShort
	case sdk.StopReasonRefusal:
		reply.Stop = extension.Refused
	}
	return reply, err
}

func classify(err error) error {
	refusal, ok := errors.AsType[*sdk.Error](err)
	if !ok || refusal.Response == nil || refusal.StatusCode < http.StatusBadRequest {
		return err // such as an overload in the middle of a stream
	}
	e := extension.HTTPError(refusal.Response, cmp.Or(refusal.Message, http.StatusText(refusal.StatusCode)))
	if strings.Contains(refusal.Message, "prompt is too long") || strings.Contains(refusal.Message, "exceed context limit") {
		e.Kind = extension.Overflow
	}
	return e
}
