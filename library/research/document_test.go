package research

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

// outline shows each passage on a line: its headings, then its blocks.
func outline(doc *document) string {
	var all []string
	for _, p := range doc.passages() {
		line := strings.Join(p.headings, " > ") + ":"
		for _, b := range p.blocks {
			line += " [" + b.text + "]"
		}
		all = append(all, line)
	}
	return lines(all)
}

func TestReading(t *testing.T) {
	encode := func(e encoding.Encoding, text string) string {
		encoded, err := e.NewEncoder().String(text)
		must(t, err)
		return encoded
	}
	const page, want = "---\ntitle: \"Café\"\n---\n## Hours\n\nOpen\nlate.\n", "Café > Hours: [Open late.]"
	for _, c := range []struct{ name, data, want string }{
		{"clean.md", page, want},
		{"windows.MD", "\ufeff" + strings.ReplaceAll(page, "\n", "\r\n"), want},
		{"old-mac.md", strings.ReplaceAll(page, "\n", "\r"), want},
		{"utf-16.md", encode(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), page), want},
		{"toml.md", "+++\ntitle = 'Café'\n+++\n## Hours\nOpen late.", want},
		{"rules.md", "---\n\nOpen late.\n\n---\n", ": [Open late.]"},
		{"inline.md", "**A** [b](c) `<d>` \\*e &amp; \\&amp; <kbd>f</kbd> <job-id> ![g](h) [i]({% link j %})", ": [A b <d> *e & &amp; f <job-id> i]"},
		{"blocks.md", "# A {#a}\n- b\n\n|c|d|\n|-|-|\n|1|2|\n\n```sh\n# e\n  f\n```\n<div>g</div>\n\n<!-- h -->", "A: [b] [c | d] [1 | 2] [# e\n  f] [g]"},
		{"sections.md", "# A\n## B\nb\n### C\nc\n## D\nd", "A > B: [b]\nA > B > C: [c]\nA > D: [d]"},
		{"headings.md", "# Closed on Sundays", ": [Closed on Sundays]"},
		{"wrapped.md", "日本\n語です", ": [日本語です]"},
		{"README", "Café\n====\n\nOpen *very*\nlate.\x1b\n\nShut.", "Café: [Open *very* late.] [Shut.]"},
		{"page.html", "<title>Café</title><style>p{}</style><nav>Home</nav><h2>Hours</h2><p>Open<br><b>la</b>te.<script>x</script><p hidden>y", want},
		{"table.htm", "<table><tr><th>a<th>b<tr><td>1<td>&lt;2</table>", ": [a | b] [1 | <2]"},
		{"undeclared.html", strings.Repeat(" ", 2000) + "<p>Café", ": [Café]"},
		{"windows-1252.html", encode(charmap.Windows1252, "<p>Café “x”"), ": [Café “x”]"},
		{"shift-jis.html", encode(japanese.ShiftJIS, `<meta charset="Shift_JIS"><p>日本語`), ": [日本語]"},
		{"utf-16.html", encode(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "<p>Café"), ": [Café]"},
	} {
		t.Run(c.name, func(t *testing.T) {
			doc, err := parse(c.name, []byte(c.data))
			must(t, err)
			if got := outline(doc); got != c.want {
				t.Errorf("got  %q\nwant %q", got, c.want)
			}
		})
	}
}

func TestLongBlocksAreCutWithoutLoss(t *testing.T) {
	for unit, ending := range map[string]string{"It goes on and on. ": "on.", "word ": "word", "長い文です。": "。", "あ": "あ"} {
		text := strings.Repeat(unit, 1000)
		var joined string
		for piece := range pieces(squash(text)) {
			if len(piece) > passageSize || !strings.HasSuffix(piece, ending) {
				t.Fatalf("a piece of %d bytes: %q", len(piece), piece)
			}
			joined += piece
		}
		if strings.ReplaceAll(joined, " ", "") != strings.ReplaceAll(text, " ", "") {
			t.Errorf("the pieces of %q repeated do not add up to it", unit)
		}
	}
}
