package research

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/yuin/goldmark/ast"
	table "github.com/yuin/goldmark/extension/ast"
)

const maxFindings = 20

var (
	attribution = pattern(`^(?:[—–-]+ *)?(?:\[\d+\] *)?(.*)$`)
	quoted      = pattern(`"([^"]+)"|“([^”]+)”|«([^»]+)»|「([^」]+)」`)
	// bracketed is a number, or what looks like a file's path, in brackets.
	bracketed  = pattern(`\[(?:\^?(\d+(?:[,–-] ?\d+)*)|([^][]*[^][ ]\.[A-Za-z]\w{0,7}))\]`)
	webAddress = pattern(`https?://[^\s<>"]*[^\s<>".,;:!?)\]]`)
)

// reviewer checks a model's report. It trusts nothing in the workspace: the
// list of sources and their digests comes from Kraal.
type reviewer struct {
	workspace *os.Root
	sources   []source
	question  string
	report    string

	texts    map[string]string // by path; "" for a source that cannot be used
	findings []string
}

// review fails, with all its findings, unless every citation in the report names
// a source and every quotation occurs in one.
func review(workspace *os.Root, evidence []byte, question string) (string, error) {
	var given register
	if err := json.Unmarshal(evidence, &given); err != nil {
		return "", fmt.Errorf("stdin is not a list of sources: %w", err)
	}
	r := &reviewer{workspace: workspace, sources: given.Sources, question: squash(question), texts: map[string]string{}}
	for n := 1; r.report == "" || r.source(r.report) != nil; n++ {
		r.report = path.Join(ownFolder(workspace, "report"), numbered("report", n)+".md")
	}
	report, err := workspace.ReadFile(r.report)
	if errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("%s has not been written", r.report)
	} else if err != nil {
		return "", err
	}
	all, err := quotations(report)
	if err != nil {
		return "", err
	}
	if len(all) == 0 && !slices.Contains(strings.Split(string(report), "\n"), "## "+noAnswer) {
		r.find("it has no block quote; quote the evidence, or say that there is none under the heading %q", "## "+noAnswer)
	}
	for _, q := range all {
		r.blockQuote(q)
	}
	r.prose(report)
	if len(r.findings) > 0 {
		return "", fmt.Errorf("%s has %s; playbooks/cite.md gives the forms:\n- %s",
			r.report, count(len(r.findings), "fault"), strings.Join(r.findings[:min(maxFindings, len(r.findings))], "\n- "))
	}
	return fmt.Sprintf("Checked %s in %s against the sources as they were given or fetched", count(len(all), "quotation"), r.report), nil
}

func (r *reviewer) find(format string, args ...any) {
	r.findings = append(r.findings, fmt.Sprintf(format, args...))
}

// source returns the source with this path or address, or nil.
func (r *reviewer) source(name string) *source {
	if i := slices.IndexFunc(r.sources, func(s source) bool { return s.Path == name || name != "" && s.URL == name }); i >= 0 {
		return &r.sources[i]
	}
	return nil
}

func (r *reviewer) open(s *source) (string, error) {
	data, err := r.workspace.ReadFile(s.Path)
	if err != nil || digest(data) != s.SHA256 {
		return "", errors.New("has been changed or removed, so it is no longer evidence")
	}
	doc, err := parse(s.Path, data)
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", err)
	}
	return doc.text(), nil
}

func (r *reviewer) says(s *source, words string) bool {
	text, known := r.texts[s.Path]
	if !known {
		text, _ = r.open(s)
		r.texts[s.Path] = text
	}
	return words != "" && strings.Contains(text, words)
}

func (r *reviewer) anySays(words string) bool {
	return strings.Contains(r.question, words) || slices.ContainsFunc(r.sources, func(s source) bool { return r.says(&s, words) })
}

func (r *reviewer) blockQuote(q quotation) {
	name := attribution().FindStringSubmatch(q.citation)[1]
	switch s := r.source(name); {
	case s == nil:
		r.find("the paragraph after the quotation %.80q must be only the path of an input or a fetched page, but is %.80q", q.text, name)
	case r.says(s, q.text):
	default:
		if _, err := r.open(s); err != nil {
			r.find("%q %v", s.Path, err)
		} else {
			r.find("%q does not say %.200q; quote one unbroken stretch, word for word", s.Path, q.text)
		}
	}
}

// prose checks what lies outside block quotes and blocks of code.
func (r *reviewer) prose(report []byte) {
	_ = ast.Walk(parseMarkdown(report), func(n ast.Node, entering bool) (ast.WalkStatus, error) { // it returns only the visitor's errors
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Blockquote:
			return ast.WalkSkipChildren, nil
		case *ast.Paragraph, *ast.TextBlock, *ast.Heading, *table.TableCell:
			r.sentences(squash(inlineText(n, report)))
		case *ast.Link:
			r.link(string(n.Destination))
		}
		return ast.WalkContinue, nil
	})
}

func (r *reviewer) sentences(text string) {
	for _, match := range quoted().FindAllStringSubmatch(text, -1) {
		words := strings.Trim(strings.Join(match[1:], ""), " .,;:!?。")
		first, _ := utf8.DecodeRuneInString(words)
		// Fewer words are a term or a name, and claim nothing.
		if long := len(strings.Fields(words)) >= 4 || isWide(first) && utf8.RuneCountInString(words) >= 8; long && !r.anySays(words) {
			r.find("no source says %.200q; correct it, or take off the quotation marks", words)
		}
	}
	for _, at := range bracketed().FindAllStringSubmatchIndex(text, -1) {
		cited, rest := text[at[0]:at[1]], strings.TrimSpace(text[at[1]:])
		numbersAPath := at[2] >= 0 && slices.ContainsFunc(r.sources, func(s source) bool { return strings.HasPrefix(rest, s.Path) })
		if !numbersAPath && r.source(cited[1:len(cited)-1]) == nil {
			r.find("the citation %.100s names no input or fetched page; cite a source by its path", cited)
		}
	}
	for _, address := range webAddress().FindAllString(text, -1) {
		r.link(address)
	}
}

func (r *reviewer) link(target string) {
	page, _, _ := strings.Cut(target, "#")
	known := page == "" || r.source(target) != nil || r.source(page) != nil || r.source(path.Join(path.Dir(r.report), page)) != nil
	if mentioned := !known && webAddress().MatchString(page) && r.anySays(page); !known && !mentioned {
		r.find("the link to %.200q leads to no input or fetched page; fetch it, or leave it out", target)
	}
}
