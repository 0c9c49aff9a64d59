package openai

import (
	"context"
	"net/http"

	sdk "github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"

	"github.com/kraal/kraal/orchestrator/extension"
)

// SearchWeb uses the Responses protocol, since Chat Completions searches only
// with models that are made for nothing else. It returns the pages that the
// search itself lists, never an address that the model wrote.
func (m *model) SearchWeb(ctx context.Context, query string) (pages []extension.Page, _ extension.Reply, _ error) {
	var response *http.Response
	found, err := m.responses.New(ctx, responses.ResponseNewParams{
		Model: m.name, Store: sdk.Bool(false), MaxToolCalls: sdk.Int(1),
		Input:   responses.ResponseNewParamsInputUnion{OfString: sdk.String("Search the web once for this, then say only \"done\": " + query)},
		Tools:   []responses.ToolUnionParam{responses.ToolParamOfWebSearch(responses.WebSearchToolTypeWebSearch)},
		Include: []responses.ResponseIncludable{responses.ResponseIncludableWebSearchCallActionSources},
	}, option.WithResponseInto(&response))
	if err != nil {
		return nil, extension.Reply{}, classify(err, response)
	}
	err = extension.ErrNoSearch
	for _, item := range found.Output {
		if item.Type != "web_search_call" || item.Status != "completed" {
			continue
		}
		err = nil
		for _, source := range item.AsWebSearchCall().Action.Sources {
			if source.URL != "" {
				pages = append(pages, extension.Page{URL: source.URL})
			}
		}
	}
	cached := found.Usage.InputTokensDetails.CachedTokens
	return pages, extension.Reply{Input: found.Usage.InputTokens - cached, Cached: cached, Output: found.Usage.OutputTokens}, err
}
