package console

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMarkdown(t *testing.T) {
	beside := func(path string, image bool) string {
		return map[bool]string{true: "/raw/", false: "/file/"}[image] + path
	}
	for source, want := range map[string]string{
		"**a** <b>c</b>":                   "<p><strong>a</strong> &lt;b&gt;c&lt;/b&gt;</p>",
		"<div>\nx\n</div>":                 "<p>&lt;div&gt;\nx\n&lt;/div&gt;</p>",
		"[a](https://example.com/?b)":      `<p><a href="https://example.com/?b">a</a></p>`,
		"![a](https://example.com/b.png)":  `<p><a href="https://example.com/b.png">a</a></p>`,
		"![a](//example.com/b.png)":        "<p><em>a</em></p>",
		"[a](JavaScript:b) ![c](data:d)":   "<p><em>a</em> <em>c</em></p>",
		"<javascript:a>":                   "<p>javascript:a</p>",
		"![a](b.png) [c](/console/signin)": `<p><img src="/raw/b.png" alt="a"> <a href="/file//console/signin">c</a></p>`,
	} {
		if got := strings.TrimSpace(string(markdown(source, beside))); got != want {
			t.Errorf("%q gave\n%s, not\n%s", source, got, want)
		}
	}
	for name, source := range costlyMarkdown() {
		if html := markdown(source, nil); len(html) > 1<<20 || name == "prose" && !strings.Contains(string(html), "<em>") {
			t.Errorf("%s gave %d bytes", name, len(html))
		}
	}
}

func costlyMarkdown() map[string]string {
	repeat := strings.Repeat
	return map[string]string{
		"a wide table":              repeat("|a", 5000) + "|\n" + repeat("|-", 5000) + "|\n" + repeat("a\n", 5000),
		"a long reference":          "[a]: https://example.com/" + repeat("b", 30_000) + "\n\n" + repeat("[a] ", 8000),
		"open links, on many lines": repeat("[a](\n", 12_000),
		"open links":                repeat("[a](", 16_000), "open brackets": repeat("[", 64_000), "open emphasis": repeat("*a _", 16_000),
		"nested quotes": repeat(">", 64_000), "nested lists": repeat("- ", 32_000) + "a", "prose": repeat("Some *words* and `code`.\n\n", 2400),
	}
}

func BenchmarkMarkdown(b *testing.B) {
	for name, source := range costlyMarkdown() {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				markdown(source, nil)
			}
		})
	}
}

func TestNothingInACallIsInvisible(t *testing.T) {
	for _, escape := range []string{`\u200b`, `\u2028`, `\u3164`, `\ufe00`, `\udb40\udd00`, `\udb40\udc41`} {
		var text string
		if err := json.Unmarshal([]byte(`"a`+escape+`"`), &text); err != nil {
			t.Fatal(err)
		}
		if f := fieldsOf(nil, []byte(`{"`+text+`": "`+text+`"}`))[0]; f.Label() != "a"+escape || f.Value != `"a`+escape+`"` {
			t.Errorf("%s is shown as %+q: %+q", escape, f.Label(), f.Value)
		}
	}
}

func TestEditingArguments(t *testing.T) {
	const schema = `{"required": ["to"], "properties": {"to": {"type": "string"}, "n": {"type": "integer"}, "fast": {"type": "boolean"}, "mode": {"enum": ["a", 1]}}}`
	const args = `{"to": "x\ny", "n": 9007199254740993, "mode": "other", "hidden": "a\u202eb\r", "list": [1]}`
	fields, controls := fieldsOf([]byte(schema), []byte(args)), ""
	for _, f := range fields {
		controls += f.Name + ":" + string(f.Control) + " "
	}
	if want := "to:text fast:choice hidden:json list:json mode:text n:number "; controls != want {
		t.Fatalf("the controls are %q", controls)
	}
	for _, c := range []struct{ name, typed, want string }{
		{"", "", ""},
		{"to", `say "hi"`, `{"hidden":"a\u202eb\r","list":[1],"mode":"other","n":9007199254740993,"to":"say \"hi\""}`},
		{"fast", "true", `{"fast":true,`},
		{"n", "", `"mode":"other","to"`},
		{"n", "1,5", `"n" must be a number`},
		{"n", "null", `"n" must be a number`},
		{"list", "[1,", `"list" is not valid JSON`},
	} {
		got, err := edited(fields, []byte(args), func(key string) string {
			for _, f := range fields {
				if f.Key == key && f.Name != c.name {
					return f.Value
				}
			}
			return c.typed
		})
		if err != nil {
			got = []byte(err.Error())
		}
		if !strings.Contains(string(got), c.want) || c.want == "" && got != nil {
			t.Errorf("%q in %s gave %s", c.typed, c.name, got)
		}
	}
	if got, err := edited(fieldsOf(nil, []byte("7")), []byte("7"), func(string) string { return "8" }); string(got) != "8" {
		t.Errorf("arguments that are no object became %s, %v", got, err)
	}
}
