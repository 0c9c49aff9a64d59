package research

import (
	"bufio"
	"bytes"
	"errors"
	"strings"
	"sync"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	table "github.com/yuin/goldmark/extension/ast"
	"github.com/yuin/goldmark/parser"
	render "github.com/yuin/goldmark/renderer/html"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

// cellBreak separates the cells of a table's row.
const cellBreak = " | "

var (
	frontMatter = pattern(`(?s)\A(?:---[ \t]*\n([\w-]+ *:.*?\n)(?:---|\.\.\.)|\+\+\+\n(.*?\n)\+\+\+)[ \t]*(?:\n|\z)`)
	siteLink    = pattern(`^\[([^][]*)\]\(\{[{%][^()]*\)`)
	deepNesting = pattern(`^(?:[ \t]*(?:>|[-+*][ \t]|\d+[.)][ \t])){101}`)
	titleKey    = pattern(`(?m)^title *[:=] *["']?(.*?)["']? *$`)
)

// markdownParser is safe for concurrent use.
var markdownParser = sync.OnceValue(func() parser.Parser {
	return goldmark.New(goldmark.WithExtensions(extension.Table), goldmark.WithParserOptions(
		parser.WithAttribute(),
		parser.WithInlineParsers(util.Prioritized(siteLinkParser{}, 199)), // just ahead of ordinary links
	)).Parser()
})

func parseMarkdown(source []byte) ast.Node { return markdownParser().Parse(text.NewReader(source)) }

// siteLinkParser reads the label of a link whose address a site generator would
// have filled in, such as [jobs]({{< ref "jobs" >}}). It is not valid Markdown.
type siteLinkParser struct{}

func (siteLinkParser) Trigger() []byte { return []byte{'['} }

func (siteLinkParser) Parse(_ ast.Node, block text.Reader, _ parser.Context) ast.Node {
	line, at := block.PeekLine()
	m := siteLink().FindSubmatchIndex(line)
	if m == nil {
		return nil
	}
	block.Advance(m[1])
	return ast.NewTextSegment(text.NewSegment(at.Start+m[2], at.Start+m[3]))
}

func readMarkdown(source []byte) (*document, error) {
	for line := range bytes.Lines(source) {
		// The parser's time grows with the square of either.
		if len(line) > 100 && deepNesting().Match(line) || bytes.Count(line, []byte("](")) > 2000 {
			return nil, errors.New("its Markdown nests over 100 deep, or has over 2,000 links on one line")
		}
	}
	var doc document
	if matter := frontMatter().Find(source); matter != nil {
		if title := titleKey().FindSubmatch(matter); title != nil {
			doc.title = squash(string(title[1]))
		}
		source = source[len(matter):]
	}
	return &doc, doc.addMarkdown(parseMarkdown(source), source)
}

// addMarkdown appends the text of a node and all below it.
func (d *document) addMarkdown(root ast.Node, source []byte) error {
	return ast.Walk(root, func(n ast.Node, entering bool) (ast.WalkStatus, error) {
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Heading:
			d.add(heading, n.Level, inlineText(n, source))
		case *ast.Paragraph, *ast.TextBlock:
			kind := paragraph
			if n.Parent().Kind() == ast.KindListItem && n.PreviousSibling() == nil {
				kind = item
			}
			d.add(kind, 0, inlineText(n, source))
		case *table.TableHeader, *table.TableRow:
			var cells []string
			for cell := n.FirstChild(); cell != nil; cell = cell.NextSibling() {
				if text := inlineText(cell, source); text != "" {
					cells = append(cells, text)
				}
			}
			d.add(item, 0, strings.Join(cells, cellBreak))
		case *ast.CodeBlock, *ast.FencedCodeBlock:
			d.add(code, 0, string(n.Lines().Value(source)))
		case *ast.HTMLBlock:
			return ast.WalkSkipChildren, d.addHTML(n.Lines().Value(source))
		default:
			return ast.WalkContinue, nil
		}
		return ast.WalkSkipChildren, nil
	})
}

func inlineText(parent ast.Node, source []byte) string {
	var out strings.Builder
	writeInline(&out, parent, source)
	return out.String()
}

func writeInline(out *strings.Builder, parent ast.Node, source []byte) {
	for n := parent.FirstChild(); n != nil; n = n.NextSibling() {
		switch n := n.(type) {
		case *ast.Text:
			if n.IsRaw() {
				out.Write(n.Value(source))
			} else {
				out.WriteString(unescape(n.Value(source)))
			}
			if n.SoftLineBreak() || n.HardLineBreak() {
				out.WriteByte('\n')
			}
		case *ast.AutoLink:
			out.Write(n.Label(source))
		case *ast.RawHTML:
			out.WriteString(tagText(n.Segments.Value(source)))
		case *ast.Image:
		default:
			writeInline(out, n, source)
		}
	}
}

// unescape resolves backslashes and entities in one pass, which goldmark offers
// only on the way to HTML.
func unescape(markdown []byte) string {
	if !bytes.ContainsAny(markdown, `\&`) {
		return string(markdown)
	}
	var rendered strings.Builder
	w := bufio.NewWriterSize(&rendered, len(markdown))
	render.DefaultWriter.Write(w, markdown)
	_ = w.Flush() // a strings.Builder does not fail
	return html.UnescapeString(rendered.String())
}

// tagText returns what a tag within a line stands for. One that HTML does not
// define is a writer's placeholder, such as <job-id>, and so is text.
func tagText(tag []byte) string {
	token := html.NewTokenizer(bytes.NewReader(bytes.Clone(tag)))
	token.Next()
	switch name, _ := token.TagName(); {
	case atom.Lookup(name) == atom.Br:
		return "\n"
	case name != nil && atom.Lookup(name) == 0:
		return string(tag)
	}
	return ""
}
