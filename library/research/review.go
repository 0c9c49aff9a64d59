package research

import (
	"encoding/json"
	"errors"
	"fmt"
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
	quoted      = pattern(`"([^"]+)"|“([^”]+)”|«([^»]+)»|»([^«]+)«|„([^“”]+)[“”]|「([^」]+)」`)
	// bracketed is a number, or what looks like a file's path, in brackets.
	bracketed  = pattern(`\[(?:\^?(\d+(?:[,–-] ?\d+)*)|([^][]*[^][ ]\.[A-Za-z]\w{0,7}))\]`)
	webAddress = pattern(`https?://[^\s<>"]*[^\s<>".,;:!?)\]]`)
)

var errChanged = errors.New("has been changed or removed, so it is no longer evidence")

// provenance is what Kraal tells a check.
type provenance struct {
	Sources []source `json:"sources"`
	Written []string `json:"written"` // the files that this job wrote, and no earlier one
}

// reviewer checks a model's report. It trusts nothing in the workspace: the
// list of sources and their digests comes from Kraal.
type reviewer struct {
	workspace *os.Root
	sources   []source
	written   []string
	question  string
	report    string

	texts    map[string]string // by path; "" for a source that cannot be used
	findings []string
}

// review fails, with all its findings, unless every citation in the report names
// a source and every quotation occurs in one.
func review(workspace *os.Root, stdin []byte, question string) (string, error) {
	var given provenance
	if err := json.Unmarshal(stdin, &given); err != nil {
		return "", fmt.Errorf("stdin is not a list of sources: %w", err)
	}
	r := &reviewer{workspace: workspace, sources: given.Sources, written: given.Written, question: squash(question), texts: map[string]string{}}
	for n := 1; r.report == "" || r.source(r.report) != nil; n++ {
		r.report = path.Join(ownFolder(workspace, "report"), numbered("report", n)+".md")
	}
	if !slices.Contains(given.Written, r.report) {
		return "", fmt.Errorf("%s has not been written by this job", r.report)
	}
	report, err := readReport(workspace, r.report)
	if err != nil {
		return "", err
	}
	if report.unsupported() {
		r.find("it has no block quote; %s", quoteOrSaySo)
	}
	for _, q := range report.quotations {
		r.blockQuote(q)
	}
	r.prose(report)
	if len(r.findings) > 0 {
		return "", fmt.Errorf("%s has %s; playbooks/cite.md gives the forms:\n- %s",
			r.report, count(len(r.findings), "fault"), strings.Join(r.findings[:min(maxFindings, len(r.findings))], "\n- "))
	}
	return fmt.Sprintf("Checked %s in %s against the sources as they were given or fetched", count(len(report.quotations), "quotation"), r.report), nil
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
	data, err := s.read(r.workspace)
	if err != nil {
		return "", errChanged
	}
	doc, err := parse(s.Path, data)
	if err != nil {
		return "", fmt.Errorf("cannot be read: %w", err)
	}
	return doc.text(), nil
}

func (r *reviewer) text(s *source) string {
	text, known := r.texts[s.Path]
	if !known {
		text, _ = r.open(s)
		r.texts[s.Path] = text
	}
	return text
}

func (r *reviewer) anySays(words string) bool {
	return holds(r.question, words) || slices.ContainsFunc(r.sources, func(s source) bool { return holds(r.text(&s), words) })
}

func (r *reviewer) blockQuote(q quotation) {
	name := attribution().FindStringSubmatch(q.citation)[1]
	switch s := r.source(name); {
	case s == nil:
		r.find("the paragraph after the quotation %.80q must be only the path of an input or a fetched page, but is %.80q", q.text, name)
	case holds(r.text(s), q.text):
	default:
		if _, err := r.open(s); err != nil {
			r.find("%q %v", s.Path, err)
		} else {
			r.find("%q does not say %.200q; quote one unbroken stretch, word for word", s.Path, q.text)
		}
	}
}

// prose checks every link, and the sentences outside block quotes.
func (r *reviewer) prose(report *report) {
	_ = ast.Walk(report.tree, func(n ast.Node, entering bool) (ast.WalkStatus, error) { // it returns only the visitor's errors
		if !entering {
			return ast.WalkContinue, nil
		}
		switch n := n.(type) {
		case *ast.Paragraph, *ast.TextBlock, *ast.Heading, *table.TableCell:
			if n.Parent().Kind() != ast.KindBlockquote {
				r.sentences(report.words(n))
			}
		case *ast.Image:
			if !slices.Contains(r.written, path.Join(path.Dir(r.report), string(n.Destination))) { // such as a chart
				r.link(string(n.Destination))
			}
		case *ast.RawHTML:
			if tag := string(n.Segments.Value(report.markdown)); strings.Contains(tag, "=") {
				r.find("the HTML %.80q cannot be checked; write it in Markdown", tag)
			}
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
		if !numbersAPath && !r.cites(cited[1:len(cited)-1]) {
			r.find("the citation %.100s names no input or fetched page; cite a source by its path", cited)
		}
	}
	for _, address := range webAddress().FindAllString(text, -1) {
		r.link(address)
	}
}

// cites reports whether name is a source's, and finds fault if that has changed.
func (r *reviewer) cites(name string) bool {
	s := r.source(name)
	if s != nil {
		if _, err := s.read(r.workspace); err != nil {
			r.find("%q %v", s.Path, errChanged)
		}
	}
	return s != nil
}

func (r *reviewer) link(target string) {
	page, _, _ := strings.Cut(target, "#")
	mentions := func(s source) bool { return slices.Contains(webAddress().FindAllString(r.text(&s), -1), target) }
	if page != "" && !r.cites(target) && !r.cites(page) && !r.cites(path.Join(path.Dir(r.report), page)) && !slices.ContainsFunc(r.sources, mentions) {
		r.find("the link to %.200q leads to no input or fetched page; fetch it, or leave it out", target)
	}
}
