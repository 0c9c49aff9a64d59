package modeltest

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
)

func readOpenAI(header http.Header, body []byte) (Request, error) {
	type function struct {
		Name, Arguments string
		Parameters      struct{ Type string }
	}
	var wire struct {
		Tools    []struct{ Function function }
		Messages []struct {
			Role, Content string
			Answers       string `json:"tool_call_id"`
			Calls         []struct {
				ID       string
				Function function
			} `json:"tool_calls"`
		}
	}
	err := json.Unmarshal(body, &wire)
	r := Request{Key: strings.TrimPrefix(header.Get("Authorization"), "Bearer ")}
	for _, tool := range wire.Tools {
		if r.Tools = append(r.Tools, tool.Function.Name); tool.Function.Parameters.Type != "object" {
			err = errors.New("a tool's parameters are no object")
		}
	}
	for _, m := range wire.Messages {
		if m.Role == "system" {
			r.System = m.Content
			continue
		}
		message := Message{Role: m.Role, Text: m.Content, Answers: m.Answers}
		for _, call := range m.Calls {
			message.Calls = append(message.Calls, Call{call.ID, call.Function.Name, call.Function.Arguments})
		}
		r.Messages = append(r.Messages, message)
	}
	return r, err
}

func writeOpenAI(w http.ResponseWriter, reply Reply, input int) {
	message, finish := object{"role": "assistant", "content": reply.Text}, "stop"
	var calls []object
	for _, call := range reply.Calls {
		calls = append(calls, object{"id": call.ID, "type": "function", "function": object{"name": call.Tool, "arguments": call.Args}})
		message["tool_calls"], finish = calls, "tool_calls"
	}
	if reply.CutShort {
		finish = "length"
	} else if reply.Refused {
		finish = "content_filter"
	}
	_, _ = io.WriteString(w, encode(object{
		"id": "chatcmpl-1", "object": "chat.completion", "choices": []object{{"index": 0, "message": message, "finish_reason": finish}},
		"usage": object{"prompt_tokens": input, "completion_tokens": Output, "prompt_tokens_details": object{"cached_tokens": Cached}},
	}))
}

// readSearch reads as much of the Responses protocol as a search needs.
func readSearch(_ http.Header, body []byte) (Request, error) {
	var wire struct {
		Input   string
		Include []string
		Tools   []struct{ Type string }
	}
	err := json.Unmarshal(body, &wire)
	if len(wire.Tools) != 1 || wire.Tools[0].Type != "web_search" || !slices.Contains(wire.Include, "web_search_call.action.sources") {
		err = errors.New("it does not ask for a search and its sources")
	}
	return Request{Messages: []Message{{Role: "user", Text: wire.Input}}}, err
}

func writeSearch(w http.ResponseWriter, reply Reply, input int) {
	var output []object
	if reply.Found != "" {
		action := object{"type": "search", "sources": []object{{"type": "url", "url": reply.Found}}}
		output = append(output, object{"id": "ws_1", "type": "web_search_call", "status": "completed", "action": action})
	}
	output = append(output, object{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": []object{{"type": "output_text", "text": reply.Text}}})
	_, _ = io.WriteString(w, encode(object{
		"id": "resp_1", "object": "response", "status": "completed", "output": output,
		"usage": object{"input_tokens": input, "output_tokens": Output, "input_tokens_details": object{"cached_tokens": Cached}},
	}))
}

func (s *Server) embeddings(w http.ResponseWriter, r *http.Request) {
	var wire struct{ Input []string }
	if json.NewDecoder(r.Body).Decode(&wire) != nil || s.Embed == nil {
		http.NotFound(w, r)
		return
	}
	var data []object
	for i, text := range wire.Input {
		data = append(data, object{"object": "embedding", "index": i, "embedding": s.Embed(text)})
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = io.WriteString(w, encode(object{"object": "list", "data": data}))
}
