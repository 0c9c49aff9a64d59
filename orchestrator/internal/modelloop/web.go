package modelloop

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
	"github.com/kraal/kraal/orchestrator/extension"
	"github.com/kraal/kraal/orchestrator/worker"
	"github.com/kraal/kraal/sandbox/egress"
)

const (
	webTimeout = time.Minute
	hosted     = "hosted" // as Settings.WebSearch
)

type fetchArgs struct {
	URL string `json:"url"`
}

func (l *loop) webTools() []tool {
	tools := []tool{define("fetch", "Get a web page or a PDF, store it in the workspace as a source, and read its text.", l.fetch)}
	search := l.searchService
	if searcher, can := l.model.Model.(extension.WebSearcher); can && l.webSearch == hosted {
		search = func(ctx context.Context, args searchArgs) (result, error) {
			return l.searchHosted(ctx, searcher, args.Query)
		}
	} else if !isWebAddress(l.webSearch) {
		return tools
	}
	return append(tools, define("web_search", "Search the web. Fetch a page before you rely on it.", search))
}

// get returns the body of a page. The response's own is closed.
func get(ctx context.Context, transport http.RoundTripper, address string) (*http.Response, []byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, nil, err
	}
	request.Header.Set("User-Agent", "Kraal")
	response, err := (&http.Client{Transport: transport, Timeout: webTimeout}).Do(request)
	if err != nil {
		return nil, nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, nil, fmt.Errorf("the server answered %d %s", response.StatusCode, http.StatusText(response.StatusCode))
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxFile+1))
	if len(body) > maxFile {
		err = fmt.Errorf("the page is larger than %d MiB", maxFile>>20)
	}
	return response, body, err
}

// fetch stores a page as it came. Its text is taken out in the sandbox, like
// that of any file from outside.
func (l *loop) fetch(ctx context.Context, args fetchArgs) (result, error) {
	if !isWebAddress(args.URL) {
		return refusal(errors.New("the address must begin with http:// or https://")), nil
	}
	var reached egress.Record
	transport, err := egress.Web(l.setting.web.Allow, l.setting.web.Deny, &reached)
	if err != nil {
		return refusal(err), nil
	}
	defer transport.CloseIdleConnections()
	response, body, err := get(ctx, transport, args.URL) //nolint:bodyclose // get has
	if err != nil {
		return refusal(err), ctx.Err()
	}
	sum := sha256.Sum256(body)
	source := api.Source{SHA256: hex.EncodeToString(sum[:]), URL: args.URL}
	source.Path = fmt.Sprintf("sources/web/%s-%.12s%s", toolName(response.Request.URL.Hostname()), source.SHA256, suffix(response.Header, body))
	folder, err := l.job.Workspace(ctx)
	if err != nil {
		return result{}, err
	}
	if err := folder.WriteFile(source.Path, body); err != nil {
		return refusal(err), nil
	}
	r, err := l.execute(ctx, worker.Command{Step: api.Step{Run: "kraal-research text " + source.Path}}) // the path needs no quoting
	if err != nil {
		return r, err
	}
	r.Receipt.Allowed, _ = reached.Hosts()
	r.Text, r.Sources, r.Wrote = fmt.Sprintf("Stored as the source `%s`\n\n%s", source.Path, r.Text), []api.Source{source}, true
	return r, nil
}

func suffix(header http.Header, body []byte) string {
	kind, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if kind == "" || kind == "application/octet-stream" {
		kind, _, _ = mime.ParseMediaType(http.DetectContentType(body))
	}
	if kind == "application/json" || strings.HasSuffix(kind, "/xml") || strings.HasPrefix(kind, "text/") && kind != "text/html" && kind != "text/markdown" {
		return ".txt"
	}
	return cmp.Or(map[string]string{"text/html": ".html", "application/xhtml+xml": ".html", "text/markdown": ".md", "application/pdf": ".pdf"}[kind], ".bin")
}

// searchService asks the service that the operator named, which may be a private one.
func (l *loop) searchService(ctx context.Context, args searchArgs) (result, error) {
	address := strings.TrimSuffix(strings.TrimSuffix(l.webSearch, "/"), "/search") + "/search?" + url.Values{"q": {args.Query}, "format": {"json"}}.Encode()
	_, body, err := get(ctx, http.DefaultTransport, address) //nolint:bodyclose // get has
	var found struct{ Results []extension.Page }
	if err == nil {
		err = json.Unmarshal(body, &found)
	}
	if located, ok := errors.AsType[*url.Error](err); ok {
		err = located.Err // the address is the operator's business
	}
	if err != nil {
		return refusal(fmt.Errorf("the search failed (SearXNG needs json under search.formats): %w", err)), ctx.Err()
	}
	return listPages(found.Results), nil
}

// searchHosted is a call of the model, so the budget must allow it.
func (l *loop) searchHosted(ctx context.Context, searcher extension.WebSearcher, query string) (result, error) {
	if err := l.job.Report(api.TurnReport{Next: true}); err != nil {
		return result{}, err
	}
	searching, cancel := context.WithTimeout(ctx, webTimeout)
	defer cancel()
	pages, reply, err := searcher.SearchWeb(searching, query)
	r := listPages(pages)
	if err != nil {
		r = refusal(l.model.explain(problem.Failed, "could not search", err))
	}
	r.Usage = usageOf(reply)
	return r, ctx.Err()
}

func listPages(pages []extension.Page) result {
	const shown = 10
	var list strings.Builder
	for _, page := range pages[:min(shown, len(pages))] {
		fmt.Fprintln(&list, strings.TrimSpace(fmt.Sprintf("- %s %s\n  %s", page.URL, library.Clip(page.Title, 200), library.Clip(page.Content, 400))))
	}
	return success("%s", cmp.Or(list.String(), "Nothing was found."))
}
