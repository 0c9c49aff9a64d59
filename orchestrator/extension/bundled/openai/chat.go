package openai

import (
	"cmp"
	"context"
	"errors"

	"github.com/kraal/kraal/orchestrator/extension"
)

type message struct {
	Role    string `json:"role"`
	Content text   `json:"content"`
	Refusal text   `json:"refusal,omitempty"`
	Calls   []call `json:"tool_calls,omitempty"`
	Answers string `json:"tool_call_id,omitempty"`
}

type call struct {
	ID       text     `json:"id"`
	Type     string   `json:"type"`
	Function function `json:"function"`
}

type function struct {
	Name      string `json:"name"`
	Arguments text   `json:"arguments"`
}

type completion struct {
	Choices []struct {
		Message message `json:"message"`
		Finish  string  `json:"finish_reason"`
	} `json:"choices"`
	Usage struct {
		Input   int64        `json:"prompt_tokens"`
		Details inputDetails `json:"prompt_tokens_details"`
		Output  int64        `json:"completion_tokens"`
	} `json:"usage"`
}

type inputDetails struct {
	Cached int64 `json:"cached_tokens"`
}

func (m *model) Reply(ctx context.Context, prompt extension.Prompt) (extension.Reply, error) {
	var done completion
	if err := m.post(ctx, "chat/completions", m.request(prompt), &done); err != nil {
		return extension.Reply{}, err
	} else if len(done.Choices) == 0 {
		return extension.Reply{}, errors.New("the reply holds no message")
	}
	said, finish, usage := done.Choices[0].Message, done.Choices[0].Finish, done.Usage
	reply := extension.Reply{
		Message: extension.Message{From: extension.FromModel, Text: string(cmp.Or(said.Content, said.Refusal))},
		Input:   usage.Input - usage.Details.Cached, Cached: usage.Details.Cached, Output: usage.Output,
	}
	for _, c := range said.Calls {
		reply.Calls = append(reply.Calls, extension.Call{ID: string(c.ID), Tool: c.Function.Name, Args: string(c.Function.Arguments)})
	}
	switch {
	case finish == "content_filter" || said.Refusal != "":
		reply.Stop = extension.Refused
	case finish == "stop", finish == "", finish == "tool_calls" && len(reply.Calls) > 0:
	default: // "length", or a server's own word, such as vLLM's "abort"
		reply.Stop = extension.CutShort
	}
	return reply, nil
}

func (m *model) request(prompt extension.Prompt) object {
	messages := []message{{Role: "system", Content: text(prompt.System)}}
	for _, said := range prompt.Messages {
		messages = append(messages, encode(said))
	}
	request := object{"model": m.Model, "messages": messages}
	if m.official {
		request["max_completion_tokens"], request["prompt_cache_key"] = prompt.MaxOutput, prompt.Job
	} else {
		request["max_tokens"] = prompt.MaxOutput
	}
	var tools []object
	for _, tool := range prompt.Tools {
		tools = append(tools, object{"type": "function", "function": object{"name": tool.Name, "description": tool.Description, "parameters": tool.Parameters}})
	}
	if tools != nil {
		request["tools"] = tools
	}
	return request
}

func encode(said extension.Message) message {
	switch said.From {
	case extension.FromUser:
		return message{Role: "user", Content: text(said.Text)}
	case extension.FromTool:
		return message{Role: "tool", Content: text(said.Text), Answers: said.Answers}
	}
	encoded := message{Role: "assistant", Content: text(said.Text)}
	for _, c := range said.Calls {
		encoded.Calls = append(encoded.Calls, call{text(c.ID), "function", function{c.Tool, text(c.Object())}})
	}
	return encoded
}
