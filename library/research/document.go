package research

import (
	"bytes"
	"errors"
	"os"
	"path"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/net/html/charset"

	"github.com/kraal/kraal/internal/userfile"
)

// document is a source's text as a reader sees it, without its markup.
type document struct {
	title  string // from its metadata; may be empty
	blocks []block
}

type block struct {
	kind  kind
	level int // of a heading
	text  string
}

type kind int

const (
	paragraph kind = iota
	heading
	item // of a list, or a row of a table
	code
)

type reader func(text []byte) (*document, error)

// readerFor returns nil for a kind of file that research does not read.
func readerFor(name string) reader {
	if isHTML(name) {
		return readHTML
	}
	switch extension := strings.ToLower(path.Ext(name)); extension {
	case ".md", ".markdown", ".mdown", ".mkd", ".mdx":
		return readMarkdown
	case "", ".txt", ".text", ".rst", ".adoc", ".asciidoc", ".org", ".log":
		return readText
	case ".pdf":
		return readPDF
	}
	return nil
}

func isHTML(name string) bool {
	extension := strings.ToLower(path.Ext(name))
	return extension == ".html" || extension == ".htm" || extension == ".xhtml"
}

// parse reads a file by its name's extension. An error is a reason to skip it.
func parse(name string, data []byte) (*document, error) {
	read := readerFor(name)
	if read == nil {
		return nil, errors.New("not Markdown, text, HTML or PDF")
	}
	if !strings.EqualFold(path.Ext(name), ".pdf") {
		text, err := decode(name, data)
		if err != nil {
			return nil, err
		}
		data = bytes.ReplaceAll(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")), []byte("\r"), []byte("\n"))
	}
	doc, err := read(data)
	if err == nil && len(doc.blocks) == 0 {
		err = errors.New("holds no text")
	}
	return doc, err
}

// plainText returns a document as the check reads it, a block to a paragraph.
func plainText(name string) (string, error) {
	data, err := os.ReadFile(name)
	if err != nil {
		return "", err
	}
	doc, err := parse(name, data)
	if err != nil {
		return "", err
	}
	paragraphs := make([]string, len(doc.blocks))
	for i, b := range doc.blocks {
		paragraphs[i] = b.text
	}
	return strings.Join(paragraphs, "\n\n"), nil
}

func decode(name string, data []byte) (text []byte, err error) {
	if isHTML(name) && !utf8.Valid(data) {
		encoding, _, _ := charset.DetermineEncoding(data, "text/html")
		if data, err = encoding.NewDecoder().Bytes(data); err != nil {
			return nil, err
		}
	}
	if text, err = userfile.Text(data); err != nil {
		return nil, err
	}
	lost := []byte(string(utf8.RuneError))
	if bytes.IndexByte(text, 0) >= 0 || bytes.Count(text, lost) > bytes.Count(data, lost) {
		return nil, errors.New("not text in UTF-8, or in UTF-16 with a byte order mark")
	}
	return text, nil
}

// add appends a block, unless it is blank.
func (d *document) add(kind kind, level int, text string) {
	if kind == code {
		text = strings.TrimLeft(strings.TrimRightFunc(strings.Map(printable, text), unicode.IsSpace), "\n")
	} else {
		text = squash(text)
	}
	if text != "" {
		d.blocks = append(d.blocks, block{kind, level, text})
	}
}

// text returns all of the document's words, as squash leaves them.
func (d *document) text() string {
	var all strings.Builder
	for _, b := range d.blocks {
		all.WriteString(b.text)
		all.WriteByte(' ')
	}
	return squash(all.String())
}

// squash puts text on one line, with single spaces. Chinese and Japanese lines
// wrap in mid-word, so a line break between two such characters just vanishes.
func squash(text string) string {
	var out strings.Builder
	out.Grow(len(text))
	var last, gap rune
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		switch {
		case gap == 0 && ' ' < r && r <= '~': // most text; the last case, made quick
			size = plainWords(text)
			out.WriteString(text[:size])
			last = r
		case unicode.IsSpace(r):
			if gap != '\n' {
				gap = r
			}
		case printable(r) >= 0:
			if gap != 0 && last != 0 && (gap != '\n' || !isWide(last) || !isWide(r)) {
				out.WriteByte(' ')
			}
			out.WriteRune(r)
			last, gap = r, 0
		}
		text = text[size:]
	}
	return out.String()
}

// plainWords returns the length of the ASCII words, with single spaces between
// them, that a text begins with.
func plainWords(text string) (end int) {
	for i := 0; i < len(text) && i <= end+1; i++ {
		if c := text[i]; ' ' < c && c <= '~' {
			end = i + 1
		} else if c != ' ' {
			break
		}
	}
	return end
}

func isWide(r rune) bool {
	return r >= '、' && (r <= 'ヿ' || '！' <= r && r <= '～' || unicode.Is(unicode.Han, r))
}

// printable is a mapping that drops the characters that would steer a terminal.
func printable(r rune) rune {
	if unicode.IsControl(r) && !unicode.IsSpace(r) {
		return -1
	}
	return r
}

// readText takes blank lines to end paragraphs, and underlines to mark headings.
func readText(text []byte) (*document, error) {
	var doc document
	var lines []string
	end := func(kind kind, level int) {
		doc.add(kind, level, strings.Join(lines, "\n"))
		lines = lines[:0]
	}
	for line := range strings.Lines(string(text)) {
		switch line = strings.TrimSpace(line); {
		case line == "":
			end(paragraph, 0)
		case len(line) < 3 || strings.Trim(line, "=-~^*#") != "":
			lines = append(lines, line)
		case len(lines) != 1:
			end(paragraph, 0)
		case line[0] == '=':
			end(heading, 1)
		default:
			end(heading, 2)
		}
	}
	end(paragraph, 0)
	return &doc, nil
}
