package research

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/problem"
)

var citationLine = pattern(`^(?:[—–-]+ *)?\[(\d+)\] *(.*)$`)

// check fails unless every source is as it was collected, and every block quote
// in the report is followed by a citation of a source that holds its words.
func check(workspace *os.Root) (string, error) {
	r, err := loadRegister(workspace)
	if err != nil {
		return "", err
	}
	for _, err := range inOrder(r.Sources, func(s source) ([]byte, error) { return s.read(workspace) }) {
		if err != nil {
			return "", err
		}
	}
	report, err := readReport(workspace, r.Report)
	if errors.Is(err, fs.ErrNotExist) {
		return "", problem.New(problem.NotFound, "%s has not been written", r.Report).WithHint("run the write-brief skill first")
	}
	if err != nil {
		return "", err
	}
	if report.unsupported() {
		return "", problem.New(problem.Failed, "%s quotes no source", r.Report).WithHint(quoteOrSaySo)
	}
	c := checker{workspace: workspace, sources: r.Sources, texts: map[int]string{}}
	for i, q := range report.quotations {
		if err := c.verify(q); err != nil {
			return "", fmt.Errorf("quotation %d in %s, %.60q: %w", i+1, r.Report, q.text, err)
		}
	}
	return fmt.Sprintf("Checked %s against %s, unchanged since collection", count(len(report.quotations), "quotation"), count(len(r.Sources), "source")), nil
}

type checker struct {
	workspace *os.Root
	sources   []source
	texts     map[int]string // of the sources cited so far, by number
}

func (c *checker) verify(q quotation) error {
	cited := citationLine().FindStringSubmatch(q.citation)
	if cited == nil {
		return problem.New(problem.Failed, "no citation follows it").WithHint("add a paragraph such as: — [3] `docs/jobs.md`")
	}
	number, err := strconv.Atoi(cited[1])
	if err != nil || number < 1 || number > len(c.sources) {
		return problem.New(problem.Failed, "there is no source %s", cited[1]).WithHint("%s numbers them", registerPath(c.workspace))
	}
	s := c.sources[number-1]
	if cited[2] != squash(s.Path) {
		return problem.New(problem.Failed, "source %d is %q, not %q", number, s.Path, cited[2])
	}
	if _, ok := c.texts[number]; !ok {
		doc, err := s.open(c.workspace)
		if err != nil {
			return err
		}
		c.texts[number] = doc.text()
	}
	if !holds(c.texts[number], q.text) {
		return problem.New(problem.Failed, "%q does not say that", s.Path).WithHint("quote one unbroken stretch of it, word for word")
	}
	return nil
}

// holds reports whether words occur in text without cutting a word or a number
// in two: "15 seconds" does not hold "5 seconds".
func holds(text, words string) bool {
	for from := 0; words != ""; from++ {
		i := strings.Index(text[from:], words)
		if i < 0 {
			return false
		}
		if from += i; !cuts(text, from) && !cuts(text, from+len(words)) {
			return true
		}
	}
	return false
}

// cuts reports whether an offset lies within a word or a number. Scripts that
// put no spaces between words can be cut anywhere.
func cuts(text string, at int) bool {
	before, _ := utf8.DecodeLastRuneInString(text[:at])
	after, _ := utf8.DecodeRuneInString(text[at:])
	inWord := func(r rune) bool {
		return (unicode.IsLetter(r) || unicode.IsDigit(r)) && !isWide(r) && !unicode.In(r, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar)
	}
	digit := func(i int) bool { return 0 <= i && i < len(text) && '0' <= text[i] && text[i] <= '9' }
	point := func(i int) bool { return digit(i-1) && digit(i+1) && (text[i] == '.' || text[i] == ',') }
	return inWord(before) && inWord(after) || point(at-1) || point(at)
}
