package research

import (
	"strings"
)

var (
	asciiWord = pattern(`[!-~]+`)
	// markup finds what Markdown or a common dialect might act on within a line:
	// emphasis, code, links, tags, entities, maths, emoji and bare addresses.
	markup = pattern("[\\\\`*\\[\\]<{~@]|(?:^|[^[:alnum:]])_|_(?:$|[^[:alnum:]])|&#?\\w+;|\\$\\D|://|(?i:www\\.)|:\\w+:|^#+$")
	// blockStart finds what would begin a heading, list, quotation or rule.
	blockStart = pattern(`^(\d*)([#>+=-]|[.)](?: |$))`)
	backticks  = pattern("`+")
)

// escape returns Markdown that shows one line of text as it is. Words that hold
// markup are set as code, which reads better unrendered than backslashes do.
func escape(text string) string {
	text = asciiWord().ReplaceAllStringFunc(squash(text), func(word string) string {
		if !markup().MatchString(word) {
			return word
		}
		bare := strings.TrimRight(word, ".,")
		return codeSpan(bare) + word[len(bare):]
	})
	if m := blockStart().FindStringSubmatch(text); m != nil && (m[1] == "") != strings.ContainsAny(m[2], ".)") {
		return m[1] + `\` + text[len(m[1]):]
	}
	return text
}

func codeSpan(text string) string {
	ticks := fence(text, 1)
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return ticks + text + ticks
}

// fence returns a run of backticks longer than any in the text.
func fence(text string, least int) string {
	for _, run := range backticks().FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// blockQuote returns Markdown that quotes the blocks.
func blockQuote(blocks []block) string {
	var body strings.Builder
	for i, b := range blocks {
		if i > 0 && (b.kind != item || blocks[i-1].kind != item) {
			body.WriteByte('\n')
		}
		switch b.kind {
		case code:
			ticks := fence(b.text, 3)
			body.WriteString(ticks + "\n" + b.text + "\n" + ticks)
		case item:
			body.WriteString("- " + escape(b.text))
		default:
			body.WriteString(escape(b.text))
		}
		body.WriteByte('\n')
	}
	var quoted strings.Builder
	for line := range strings.Lines(body.String()) {
		if line == "\n" {
			quoted.WriteString(">\n")
		} else {
			quoted.WriteString("> " + line)
		}
	}
	return quoted.String()
}
