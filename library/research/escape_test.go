package research

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

// awkward returns text made of what Markdown gives a meaning to.
func awkward(random *rand.Rand) string {
	parts := strings.Split("* ** _ __ ` ``` ~~ ~~~ [ ] ( ) ![a](b) [a]: <b> </b> <script> <!-- &amp; &#65; \\ # ## > - --- + = 1. 2) | |-| "+
		"{#id} ]({% . , : http://a.example www.a.example a@b.example [x] word job 日本 é 、", " ")
	parts = append(parts, " ", " ", " ", " ", "\n", "\n\n", "\t", "    ", "\u00a0", "\f")
	var b strings.Builder
	for range 1 + random.IntN(8) {
		b.WriteString(parts[random.IntN(len(parts))])
	}
	return b.String()
}

func TestEscapedTextStaysText(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	gfm := goldmark.New(goldmark.WithExtensions(extension.GFM)).Parser()
	for range 20_000 {
		line := squash(awkward(random))
		if line == "" {
			continue
		}
		escaped := []byte(escape(line))
		shown := gfm.Parse(text.NewReader(escaped)).FirstChild()
		if shown == nil || shown.Kind() != ast.KindParagraph {
			t.Fatalf("%q, escaped as %q, is no paragraph", line, escaped)
		}
		for n := shown.FirstChild(); n != nil; n = n.NextSibling() {
			if n.Kind() != ast.KindText && n.Kind() != ast.KindCodeSpan {
				t.Fatalf("%q, escaped as %q, holds a %s", line, escaped, n.Kind())
			}
		}
		if got := inlineText(shown, escaped); got != line {
			t.Fatalf("%q, escaped as %q, shows as %q", line, escaped, got)
		}
	}
}

func TestEveryPassagePassesTheCheck(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		name := []string{"a.md", "a.txt", "a.html"}[random.IntN(3)]
		data := awkward(random) + "\n" + awkward(random) + "\n\n" + awkward(random)
		if random.IntN(20) == 0 {
			data = strings.Repeat(awkward(random), 300)
		}
		doc, err := parse(name, []byte(data))
		if err != nil {
			continue
		}
		for _, p := range doc.passages() {
			quoted := blockQuote(p.blocks)
			read, err := parseReport([]byte(quoted + "\n— [1] a"))
			if all := read.quotations; err != nil || len(all) != 1 || all[0].text == "" || !strings.Contains(doc.text(), all[0].text) {
				t.Fatalf("%s holds %q\nquoted as %q\nread back as %q, %v", name, data, quoted, all, err)
			}
		}
	}
}
