package research

import (
	"os"

	"github.com/yuin/goldmark/ast"

	"github.com/kraal/kraal/internal/problem"
)

const quoteOrSaySo = `quote the evidence, or say that there is none under the heading "## ` + noAnswer + `"`

// report is a brief, or a model's report, as the checks read it.
type report struct {
	markdown   []byte
	tree       ast.Node
	quotations []quotation
}

// quotation is a block quote, with the paragraph after it.
type quotation struct {
	text, citation string
}

func readReport(workspace *os.Root, name string) (*report, error) {
	markdown, err := workspace.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return parseReport(markdown)
}

func parseReport(markdown []byte) (*report, error) {
	r := &report{markdown: markdown, tree: parseMarkdown(markdown)}
	return r, ast.Walk(r.tree, r.noteQuotation)
}

func (r *report) noteQuotation(n ast.Node, entering bool) (ast.WalkStatus, error) {
	if entering && n.Kind() == ast.KindHTMLBlock {
		return ast.WalkStop, problem.New(problem.Failed, "the report holds a block of HTML, which cannot be checked").WithHint("write it in Markdown")
	}
	if !entering || n.Kind() != ast.KindBlockquote {
		return ast.WalkContinue, nil
	}
	var quoted document
	err := quoted.addMarkdown(n, r.markdown)
	q := quotation{text: quoted.text()}
	if next := n.NextSibling(); next != nil {
		q.citation = r.words(next)
	}
	r.quotations = append(r.quotations, q)
	return ast.WalkSkipChildren, err
}

func (r *report) words(n ast.Node) string { return squash(inlineText(n, r.markdown)) }

// unsupported reports whether r neither quotes a source nor has the heading that
// says that none answers the question.
func (r *report) unsupported() bool {
	for n := r.tree.FirstChild(); n != nil; n = n.NextSibling() {
		if n.Kind() == ast.KindHeading && r.words(n) == noAnswer {
			return false
		}
	}
	return len(r.quotations) == 0
}
