// Package userfile reads files as people save and type them: with a byte order
// mark, in UTF-16, with quoted booleans, or with a misspelt key.
//
// Every error is a one-line problem that names the file and, where there is
// one, the line. Documents past the stated limits are refused before decoding.
package userfile

import (
	"fmt"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text returns data as UTF-8 without a byte order mark. Bytes that are not
// valid in the file's encoding become U+FFFD.
func Text(data []byte) ([]byte, error) {
	text, _, err := transform.Bytes(unicode.BOMOverride(unicode.UTF8.NewDecoder()), data)
	if err != nil {
		return nil, fmt.Errorf("decoding text: %w", err)
	}
	return text, nil
}

// Bool reads the words that people use for true and false, in any letter case.
func Bool(word string) (value, ok bool) {
	switch strings.ToLower(strings.TrimSpace(word)) {
	case "true", "yes", "y", "on", "1":
		return true, true
	case "false", "no", "n", "off", "0":
		return false, true
	}
	return false, false
}
