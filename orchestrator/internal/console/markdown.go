package console

import (
	"html/template"
	"net/url"
	"slices"
	"strings"

	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/parser"
	"github.com/yuin/goldmark/text"
	"github.com/yuin/goldmark/util"
)

// Text past these limits is shown as it is.
const (
	maxMarkdown = 64 << 10
	maxWork     = 20_000_000 // about a tenth of a second
)

// markdown formats text that nobody vouches for. The parser knows no HTML, so
// tags stay text, and nothing in it loads by itself from anywhere but beside.
// beside, unless nil, gives the address of a file that lies beside the text.
func markdown(source string, beside func(path string, image bool) string) template.HTML {
	var html strings.Builder
	if len(source) > maxMarkdown || work(source) > maxWork || newMarkdown(beside).Convert([]byte(source), &html) != nil {
		return template.HTML(`<pre class="wrap">` + template.HTMLEscapeString(source) + "</pre>")
	}
	return template.HTML(html.String())
}

// work estimates the steps of formatting a text, which can far exceed its length:
// each mark may have the rest of its line scanned, a table's short rows are padded,
// and each reference to a link repeats all that defines it.
func work(source string) (steps int) {
	const cell = 400
	references, width, defining := strings.Count(source, "["), 0, false
	for line := range strings.Lines(source) {
		if strings.TrimSpace(line) == "" {
			width, defining = 0, false
		}
		if defining = defining || strings.Contains(line, "]:"); defining {
			steps += 5 * references * len(line)
		}
		width = max(width, strings.Count(line, "|"))
		steps += cell * width
		for _, mark := range []string{">", "- ", "+ ", "* ", ". ", ") ", "\t", "]("} {
			steps += strings.Count(line, mark) * len(line)
		}
	}
	return steps
}

func newMarkdown(beside func(string, bool) string) goldmark.Markdown {
	blocks := slices.DeleteFunc(parser.DefaultBlockParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewHTMLBlockParser() })
	inlines := slices.DeleteFunc(parser.DefaultInlineParsers(), func(p util.PrioritizedValue) bool { return p.Value == parser.NewRawHTMLParser() })
	return goldmark.New(
		goldmark.WithParser(parser.NewParser(
			parser.WithBlockParsers(blocks...), parser.WithInlineParsers(inlines...),
			parser.WithParagraphTransformers(parser.DefaultParagraphTransformers()...),
			parser.WithASTTransformers(util.Prioritized(linkRules{beside}, 0)),
		)),
		goldmark.WithExtensions(extension.NewTable(extension.WithTableCellAlignMethod(extension.TableCellAlignAttribute)), extension.Strikethrough),
	)
}

// linkRules keeps links to the web and to the files beside the text, and images
// of those files. An image on the web becomes a link, and all else its own words.
type linkRules struct {
	beside func(path string, image bool) string
}

func (rules linkRules) Transform(doc *ast.Document, reader text.Reader, _ parser.Context) {
	var found []ast.Node
	_ = ast.Walk(doc, func(node ast.Node, entering bool) (ast.WalkStatus, error) {
		if kind := node.Kind(); entering && (kind == ast.KindLink || kind == ast.KindImage || kind == ast.KindAutoLink) {
			found = append(found, node)
		}
		return ast.WalkContinue, nil
	})
	for _, node := range found {
		switch node := node.(type) {
		case *ast.AutoLink:
			if node.AutoLinkType == ast.AutoLinkURL && !onWeb(node.URL(reader.Source())) {
				words := ast.NewString(node.Label(reader.Source()))
				node.Parent().ReplaceChild(node.Parent(), node, words)
			}
		case *ast.Link:
			if !onWeb(node.Destination) && !rules.relink(&node.Destination, false) {
				replace(node, ast.NewEmphasis(1))
			}
		case *ast.Image:
			if web := ast.NewLink(); onWeb(node.Destination) {
				web.Destination = node.Destination
				replace(node, web)
			} else if !rules.relink(&node.Destination, true) {
				replace(node, ast.NewEmphasis(1))
			}
		}
	}
}

func onWeb(address []byte) bool {
	u, err := url.Parse(string(address))
	return err == nil && u.Host != "" && (u.Scheme == "https" || u.Scheme == "http")
}

// relink points a relative path at the file that it names, if it can.
func (rules linkRules) relink(destination *[]byte, image bool) bool {
	u, err := url.Parse(string(*destination))
	if err != nil || rules.beside == nil || u.Scheme+u.Host != "" || u.Path == "" {
		return false
	}
	*destination = []byte(rules.beside(u.Path, image))
	return true
}

// replace puts another node in the place of one, around the same children.
func replace(node, other ast.Node) {
	for node.HasChildren() {
		other.AppendChild(other, node.FirstChild())
	}
	node.Parent().ReplaceChild(node.Parent(), node, other)
}
