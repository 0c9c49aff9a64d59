package console

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"html/template"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/kraal/kraal/library"
	"github.com/kraal/kraal/orchestrator/api"
)

// parseTemplates panics only on a fault in the templates, which every test would meet.
func parseTemplates() *template.Template {
	assets := map[string]string{}
	for _, name := range []string{"console.css", "console.js", "icon.svg"} {
		data, _ := embedded.ReadFile("static/" + name)
		assets[name] = link("static/"+name, "v", fmt.Sprintf("%.6x", sha256.Sum256(data)))
	}
	escapes := regexp.MustCompile(`\x1b(\[[0-?]*[ -/]*[@-~]|\][^\a\x1b\n]*(\a|\x1b\\))`)
	return template.Must(template.New("").Funcs(template.FuncMap{
		"asset": func(name string) string { return assets[name] },
		"link":  link, "jobLink": jobLink, "skillLink": skillLink, "segment": url.PathEscape,
		"plain":    func(text string) string { return plain(escapes.ReplaceAllString(text, "")) },
		"markdown": func(text string) template.HTML { return markdown(text, nil) },
		"short":    api.ShortID, "digest": func(digest string) string { return digest[:min(12, len(digest))] },
		"clip": func(limit int, text string) string { return library.Clip(text, limit) },
		"ago":  ago, "clock": clock, "took": took, "size": size, "count": count, "pretty": pretty,
		"label": label, "jobTitle": jobTitle, "join": strings.Join, "sentence": sentence,
		"list": func(items ...any) []any { return items }, "statuses": api.Statuses, "first": first,
		"split": strings.Split, "odd": func(n int) bool { return n%2 == 1 }, "plural": plural, "gist": gist,
	}).ParseFS(embedded, "templates/*.html"))
}

// link is the address of a page, with names and values by turns for its query.
func link(path string, pairs ...any) string {
	return strings.TrimSuffix(root+path+"?"+amend(nil, pairs...).Encode(), "?")
}

// amend returns a copy of a query with some values set, or left out if they are empty.
func amend(query url.Values, pairs ...any) url.Values {
	amended := url.Values{}
	maps.Copy(amended, query)
	for pair := range slices.Chunk(pairs, 2) {
		name, value := fmt.Sprint(pair[0]), fmt.Sprint(pair[1])
		if amended.Set(name, value); value == "" {
			amended.Del(name)
		}
	}
	return amended
}

func jobLink(id, part string, pairs ...any) string {
	return link(strings.TrimSuffix("jobs/"+url.PathEscape(id)+"/"+part, "/"), pairs...)
}

func skillLink(name, agent string) string {
	return link("library/skills/"+url.PathEscape(name), "agent", agent)
}

func jobTitle(job api.Job) string {
	title := cmp.Or(job.Title, job.Task, job.Template, job.Schedule)
	if title == "" && len(job.Steps) > 0 {
		step := job.Steps[0]
		title = cmp.Or(step.Run, step.Ask, strings.TrimSpace(step.Skill+" "+step.Script))
	}
	return library.Clip(cmp.Or(title, "Untitled "+job.Kind+" job"), 120)
}

// plain is a script's output without the control characters that a page cannot show.
func plain(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && !unicode.IsSpace(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// label makes words of a name such as waiting_on_user.
func label(name any) string { return sentence(strings.ReplaceAll(fmt.Sprint(name), "_", " ")) }

// sentence gives text a capital, unless it begins with a command.
func sentence(text string) string {
	if text == "" || text[0] > unicode.MaxASCII || strings.HasPrefix(text, "kraal ") {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func clock(t time.Time) string { return t.UTC().Format("2006-01-02 15:04:05 UTC") }

// ago says roughly how far a time is from now, in either direction.
func ago(t time.Time) string {
	span, form := time.Since(t), "%d %s ago"
	if span < -time.Second {
		span, form = -span, "in %d %s"
	}
	switch {
	case span < 2*time.Second:
		return "just now"
	case span < time.Minute:
		return fmt.Sprintf(form, span/time.Second, "s")
	case span < time.Hour:
		return fmt.Sprintf(form, span/time.Minute, "min")
	case span < 48*time.Hour:
		return fmt.Sprintf(form, span/time.Hour, "h")
	}
	return fmt.Sprintf(form, span/(24*time.Hour), "days")
}

// took is how long something ran, or has run if it has not ended.
func took(from, to time.Time) string {
	span := cmp.Or(to, time.Now()).Sub(from)
	switch {
	case from.IsZero():
		return ""
	case span < time.Second:
		return fmt.Sprintf("%d ms", span.Milliseconds())
	case span < time.Minute:
		return fmt.Sprintf("%.1f s", span.Seconds())
	}
	return span.Round(time.Second).String()
}

func size(bytes int64) string {
	if bytes < 1<<10 {
		return fmt.Sprintf("%d B", bytes)
	}
	value, unit := float64(bytes)/(1<<10), 0
	for ; value >= 1<<10 && unit < 3; unit++ {
		value /= 1 << 10
	}
	return fmt.Sprintf("%s %ciB", strings.TrimSuffix(strconv.FormatFloat(value, 'f', 1, 64), ".0"), "KMGT"[unit])
}

// count writes a number in groups of three digits.
func count(n any) string {
	digits := fmt.Sprint(n)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return count(n) + " " + noun + "s"
}

// gist is the short fields of an event, which tell it from its neighbours.
func gist(payload any) string {
	var parts []string
	value := reflect.Indirect(reflect.ValueOf(payload))
	for _, field := range reflect.VisibleFields(value.Type()) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		held, err := value.FieldByIndexErr(field.Index)
		if err != nil || name == "" || name == "poll" || !held.CanInterface() || held.IsZero() || len(parts) == 4 {
			continue
		}
		switch held := held.Interface().(type) {
		case *api.Error:
			parts = append(parts, held.Message)
		case string, int, bool, api.Cause, api.EntryKind, api.Role:
			if text := fmt.Sprint(held); len(text) < 26 || strings.Contains(text, " ") { // not an id or a digest
				parts = append(parts, name+" "+library.Clip(text, 60))
			}
		}
	}
	return strings.Join(parts, " · ")
}

// pretty is a value as indented JSON, which the template then escapes.
func pretty(value any) (string, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(value)
	return strings.TrimSpace(text.String()), err
}

// first returns the start of any list.
func first(n int, list any) any {
	items := reflect.ValueOf(list)
	return items.Slice(0, min(n, items.Len())).Interface()
}
