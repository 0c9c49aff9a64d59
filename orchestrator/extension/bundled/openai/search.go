package openai

import (
	"context"

	"github.com/kraal/kraal/orchestrator/extension"
)

// searched is as much of a response as tells of a search.
type searched struct {
	Output []struct {
		Type   string `json:"type"`
		Status string `json:"status"`
		Action struct {
			Sources []struct {
				URL string `json:"url"`
			} `json:"sources"`
		} `json:"action"`
	} `json:"output"`
	Usage struct {
		Input   int64        `json:"input_tokens"`
		Details inputDetails `json:"input_tokens_details"`
		Output  int64        `json:"output_tokens"`
	} `json:"usage"`
}

// SearchWeb uses the Responses protocol, since Chat Completions searches only
// with models that are made for nothing else. It returns the pages that the
// search itself lists, never an address that the model wrote.
func (m *model) SearchWeb(ctx context.Context, query string) (pages []extension.Page, _ extension.Reply, _ error) {
	var found searched
	err := m.post(ctx, "responses", object{
		"model": m.Model, "store": false, "max_tool_calls": 1,
		"input":   "Search the web once for this, then say only \"done\": " + query,
		"tools":   []object{{"type": "web_search"}},
		"include": []string{"web_search_call.action.sources"},
	}, &found)
	if err != nil {
		return nil, extension.Reply{}, err
	}
	err = extension.ErrNoSearch
	for _, item := range found.Output {
		if item.Type != "web_search_call" || item.Status != "completed" {
			continue
		}
		err = nil
		for _, source := range item.Action.Sources {
			if source.URL != "" {
				pages = append(pages, extension.Page{URL: source.URL})
			}
		}
	}
	usage := found.Usage
	return pages, extension.Reply{Input: usage.Input - usage.Details.Cached, Cached: usage.Details.Cached, Output: usage.Output}, err
}
