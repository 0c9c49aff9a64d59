package research

import (
	"bytes"
	"errors"
	"os/exec"

	"golang.org/x/text/unicode/norm"
)

// readPDF leaves the format to Poppler's pdftotext.
func readPDF(data []byte) (*document, error) {
	convert := exec.Command("pdftotext", "-enc", "UTF-8", "-", "-") //nolint:noctx // the sandbox bounds its time
	convert.Stdin = bytes.NewReader(data)
	text, err := convert.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("reading a PDF needs pdftotext, from Poppler, installed on the worker or listed under interpreters")
	} else if err != nil {
		return nil, errors.New("a PDF that is damaged or locked")
	}
	// Ligatures become their letters, and a page ends a paragraph.
	return readText(bytes.ReplaceAll(norm.NFKC.Bytes(text), []byte("\f"), []byte("\n\n")))
}
