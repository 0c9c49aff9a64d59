package mcporter

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
)

// printResult shows a tool's result as mcporter does. As JSON that is the
// structured content, or else the texts that are JSON, or else the whole result.
func (c command) printResult(w io.Writer, raw json.RawMessage) error {
	var result struct {
		Content           []struct{ Type, Text string }
		StructuredContent json.RawMessage
		IsError           bool
	}
	if err := json.Unmarshal(raw, &result); err != nil {
		return err
	}
	var (
		texts  []string
		values []json.RawMessage
	)
	for _, part := range result.Content {
		if part.Type != "text" {
			continue
		}
		if texts = append(texts, part.Text); json.Valid([]byte(part.Text)) {
			values = append(values, json.RawMessage(part.Text))
		}
	}

	var err error
	switch {
	case c.output == "text" && texts != nil:
		_, err = fmt.Fprintln(w, strings.Join(texts, "\n"))
	case result.StructuredContent != nil:
		err = printJSON(w, result.StructuredContent)
	case len(values) == 1:
		err = printJSON(w, values[0])
	case len(values) > 1:
		err = printJSON(w, values)
	default:
		err = printJSON(w, raw)
	}
	if err == nil && result.IsError {
		return errors.New(c.Selector + " reported an error")
	}
	return err
}

func (c command) printList(w io.Writer, answer reply) error {
	var text strings.Builder
	servers := []map[string]string{}
	for _, name := range answer.Servers {
		servers = append(servers, map[string]string{"name": name})
		fmt.Fprintln(&text, name)
	}
	for _, t := range answer.Tools {
		if fmt.Fprintf(&text, "%s.%s\t%s\n", answer.Server, t.Name, t.Description); c.schema {
			if err := printJSON(&text, t.InputSchema); err != nil {
				return err
			}
		}
	}
	switch {
	case !c.json:
		_, err := io.WriteString(w, text.String())
		return err
	case c.Selector == "":
		return printJSON(w, map[string]any{"mode": "list", "servers": servers})
	}
	return printJSON(w, map[string]any{"mode": "server", "name": answer.Server, "status": "ok", "tools": append([]tool{}, answer.Tools...)})
}

func printJSON(w io.Writer, v any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(v)
}
