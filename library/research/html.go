package research

import (
	"bytes"
	"fmt"
	"strings"

	"golang.org/x/net/html"
	"golang.org/x/net/html/atom"
)

func readHTML(text []byte) (*document, error) {
	var doc document
	return &doc, doc.addHTML(text)
}

// addHTML appends the visible text of a page, or of a piece of one.
func (d *document) addHTML(text []byte) error {
	root, err := html.Parse(bytes.NewReader(text))
	if err != nil {
		return fmt.Errorf("its HTML cannot be read: %w", err)
	}
	w := htmlWalker{doc: d}
	w.block(root, paragraph, 0)
	return nil
}

type htmlWalker struct {
	doc   *document
	kind  kind // of the block being read
	level int
	text  strings.Builder
}

func (w *htmlWalker) walk(n *html.Node) {
	if n.Type == html.TextNode {
		w.text.WriteString(n.Data)
		return
	}
	if isFurniture(n) {
		return
	}
	switch n.DataAtom {
	case atom.Title:
		if n.FirstChild != nil && w.doc.title == "" {
			w.doc.title = squash(n.FirstChild.Data)
		}
	case atom.Br:
		w.text.WriteByte('\n')
	case atom.H1, atom.H2, atom.H3, atom.H4, atom.H5, atom.H6:
		w.block(n, heading, int(n.Data[1]-'0'))
	case atom.Pre:
		w.block(n, code, 0)
	case atom.Li, atom.Tr, atom.Dt:
		w.block(n, item, 0)
	case atom.Td, atom.Th:
		if strings.TrimSpace(w.text.String()) != "" {
			w.text.WriteString(cellBreak)
		}
		w.children(n)
	case atom.P, atom.Div, atom.Dd, atom.Blockquote, atom.Section, atom.Article, atom.Main, atom.Aside, atom.Header,
		atom.Footer, atom.Ul, atom.Ol, atom.Dl, atom.Table, atom.Caption, atom.Figure, atom.Figcaption, atom.Details,
		atom.Summary, atom.Address, atom.Center, atom.Form, atom.Fieldset, atom.Hr:
		w.block(n, w.kind, w.level)
	default:
		w.children(n)
	}
}

func (w *htmlWalker) children(n *html.Node) {
	for child := range n.ChildNodes() {
		w.walk(child)
	}
}

func (w *htmlWalker) block(n *html.Node, kind kind, level int) {
	w.end()
	outerKind, outerLevel := w.kind, w.level
	w.kind, w.level = kind, level
	w.children(n)
	w.end()
	w.kind, w.level = outerKind, outerLevel
}

func (w *htmlWalker) end() {
	w.doc.add(w.kind, w.level, w.text.String())
	w.text.Reset()
}

// isFurniture reports whether an element is part of the site, or is never shown,
// rather than part of what the page says.
func isFurniture(n *html.Node) bool {
	switch n.DataAtom {
	case atom.Script, atom.Style, atom.Template, atom.Noscript, atom.Iframe, atom.Svg, atom.Nav, atom.Button, atom.Select, atom.Rt, atom.Rp:
		return true
	}
	for _, a := range n.Attr {
		if a.Key == "hidden" && a.Val != "until-found" || a.Key == "role" && a.Val == "navigation" || a.Key == "class" && a.Val == "headerlink" {
			return true
		}
	}
	return false
}
