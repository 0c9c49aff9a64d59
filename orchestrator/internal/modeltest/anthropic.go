package modeltest

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

type block struct {
	Type, Text, ID, Name string
	Input                json.RawMessage
	Answers              string `json:"tool_use_id"`
	Content              []block
}

func readAnthropic(header http.Header, body []byte) (Request, error) {
	var wire struct {
		MaxTokens int `json:"max_tokens"`
		System    []block
		Tools     []struct {
			Name, Type string
			Schema     struct{ Type string } `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Content []block
		}
	}
	err := json.Unmarshal(body, &wire)
	if wire.MaxTokens < 1 || header.Get("Anthropic-Version") == "" {
		err = errors.New("max_tokens and anthropic-version are required")
	}
	r := Request{Key: header.Get("X-Api-Key") + strings.TrimPrefix(header.Get("Authorization"), "Bearer ")}
	for _, b := range wire.System {
		r.System += b.Text
	}
	for _, tool := range wire.Tools {
		if r.Tools = append(r.Tools, tool.Name); tool.Schema.Type != "object" && tool.Type != "web_search_20250305" {
			err = errors.New("a tool's input is no object")
		}
	}
	for _, m := range wire.Messages {
		if m.Role == "assistant" {
			r.Messages = append(r.Messages, Message{Role: m.Role})
		}
		for _, b := range m.Content {
			switch last := len(r.Messages) - 1; {
			case b.Type == "text" && strings.TrimSpace(b.Text) == "", b.Type == "tool_result" && (len(b.Content) == 0 || b.Content[0].Text == ""):
				err = errors.New("text content blocks must be non-empty")
			case b.Type == "tool_result":
				r.Messages = append(r.Messages, Message{Role: "tool", Text: b.Content[0].Text, Answers: b.Answers})
			case m.Role == "user":
				r.Messages = append(r.Messages, Message{Role: m.Role, Text: b.Text})
			case b.Type == "tool_use":
				r.Messages[last].Calls = append(r.Messages[last].Calls, Call{b.ID, b.Name, string(b.Input)})
			default:
				r.Messages[last].Text += b.Text
			}
		}
	}
	return r, err
}

func writeAnthropic(w http.ResponseWriter, reply Reply, input int) {
	w.Header().Set("Content-Type", "text/event-stream")
	send := func(kind string, event object) {
		event["type"] = kind
		_, _ = fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, encode(event))
	}
	index := 0
	stream := func(start object, deltas ...object) {
		send("content_block_start", object{"index": index, "content_block": start})
		for _, delta := range deltas {
			send("content_block_delta", object{"index": index, "delta": delta})
		}
		send("content_block_stop", object{"index": index})
		index++
	}

	usage := object{"input_tokens": 1, "cache_creation_input_tokens": input - Cached - 1, "cache_read_input_tokens": Cached, "output_tokens": 1}
	send("message_start", object{"message": object{"id": "msg_1", "type": "message", "role": "assistant", "content": []block{}, "usage": usage}})
	send("ping", object{})
	if reply.Thinking != "" {
		stream(object{"type": "thinking", "thinking": "", "signature": ""},
			object{"type": "thinking_delta", "thinking": reply.Thinking}, object{"type": "signature_delta", "signature": "signed"})
	}
	if reply.Found != "" {
		stream(object{"type": "server_tool_use", "id": "srvtoolu_1", "name": "web_search", "input": object{}})
		stream(object{"type": "web_search_tool_result", "tool_use_id": "srvtoolu_1", "content": []object{{"type": "web_search_result", "url": reply.Found, "title": "A page"}}})
	}
	if reply.Text != "" {
		stream(object{"type": "text", "text": ""}, object{"type": "text_delta", "text": reply.Text})
	}
	stop := "end_turn"
	for _, call := range reply.Calls {
		args := []rune(call.Args)
		stream(object{"type": "tool_use", "id": call.ID, "name": call.Tool, "input": object{}},
			object{"type": "input_json_delta", "partial_json": string(args[:len(args)/2])},
			object{"type": "input_json_delta", "partial_json": string(args[len(args)/2:])})
		stop = "tool_use"
	}
	if reply.CutShort {
		stop = "max_tokens"
	} else if reply.Refused {
		stop = "refusal"
	}
	send("message_delta", object{"delta": object{"stop_reason": stop}, "usage": object{"output_tokens": Output}})
	send("message_stop", object{})
}
