package script

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// encodings returns value as the usual libraries write it in JSON, in a URL and
// in base64. They differ in what they escape, so each has several forms.
func encodings(value string) []string {
	return slices.Concat(inJSON(value), inURL(value), inBase64(value))
}

// inJSON gives the forms of Go, JavaScript and Python.
func inJSON(value string) (forms []string) {
	for _, escapeHTML := range []bool{true, false} {
		var quoted strings.Builder
		encoder := json.NewEncoder(&quoted)
		encoder.SetEscapeHTML(escapeHTML)
		_ = encoder.Encode(value) // a string always encodes
		forms = append(forms, strings.TrimSuffix(quoted.String()[1:], "\"\n"))
	}
	var ascii []byte
	for _, unit := range utf16.Encode([]rune(forms[1])) {
		if unit < utf8.RuneSelf {
			ascii = append(ascii, byte(unit))
		} else {
			ascii = fmt.Appendf(ascii, `\u%04x`, unit)
		}
	}
	return append(forms, string(ascii))
}

func inURL(value string) (forms []string) {
	const always = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._"
	for _, kept := range []string{
		"~",                 // Go, curl, and Python's urlencode
		"~/",                // Python's quote
		"*",                 // URLSearchParams
		"~!'()*",            // encodeURIComponent
		"~!'()*#$&+,/:;=?@", // encodeURI
	} {
		var escaped []byte
		for _, c := range []byte(value) {
			if strings.IndexByte(always+kept, c) >= 0 {
				escaped = append(escaped, c)
			} else {
				escaped = fmt.Appendf(escaped, "%%%02X", c)
			}
		}
		forms = append(forms, string(escaped), strings.ReplaceAll(string(escaped), "%20", "+"))
	}
	return forms
}

// inBase64 also covers a value within longer text, as in the "user:password" of
// an Authorization header. There it may begin at any of three offsets, and the
// characters at its ends depend on its neighbours.
func inBase64(value string) (forms []string) {
	const shortest = 8 // fewer characters would match by chance
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		forms = append(forms, encoding.EncodeToString([]byte(value)))
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), value...))
			if from, to := encoding.EncodedLen(offset), (offset+len(value))*8/6; to-from >= shortest {
				forms = append(forms, encoded[from:to])
			}
		}
	}
	return forms
}
