package research

import (
	"iter"
	"slices"
	"strings"
	"unicode/utf8"
)

// passageSize is the most bytes in a passage: about 170 English words or 330
// Chinese characters, which is enough to hold an answer and quick to read.
const passageSize = 1000

// passage is a stretch of one section: what is ranked, and what is quoted.
type passage struct {
	headings []string // from the document's title down to the section's own
	blocks   []block
}

// passages cuts the document between blocks, and within those too long for one.
func (d *document) passages() []passage {
	var (
		all      []passage
		open     []block // the headings above this point
		headings = d.trail(nil)
		room     int // left in the last passage
	)
	for i, b := range d.blocks {
		if b.kind == heading {
			open = slices.DeleteFunc(open, func(h block) bool { return h.level >= b.level })
			if d.opensSection(i) {
				open = append(open, b)
			}
			if headings, room = d.trail(open), 0; d.opensSection(i) {
				continue
			}
		}
		for piece := range pieces(b.text) {
			if len(piece) > room || len(piece) < len(b.text) {
				all, room = append(all, passage{headings: headings}), passageSize
			}
			last := &all[len(all)-1]
			last.blocks = append(last.blocks, block{kind: b.kind, text: piece})
			room -= len(piece)
		}
	}
	return all
}

// opensSection reports whether a heading names something below it. One that
// does not is text like any other.
func (d *document) opensSection(i int) bool {
	return len(d.blocks[i].text) <= passageSize && i+1 < len(d.blocks) &&
		(d.blocks[i+1].kind != heading || d.blocks[i+1].level > d.blocks[i].level)
}

func (d *document) trail(open []block) []string {
	var headings []string
	if d.title != "" && len(d.title) <= passageSize && (len(open) == 0 || !strings.Contains(d.title, open[0].text)) {
		headings = append(headings, d.title)
	}
	for _, h := range open {
		headings = append(headings, h.text)
	}
	return headings
}

// pieces cuts a long text at the ends of lines or sentences where it can.
func pieces(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for len(text) > passageSize {
			end := cut(text)
			if piece := strings.TrimRight(text[:end], " \n"); piece != "" && !yield(piece) {
				return
			}
			text = text[end:]
		}
		yield(text)
	}
}

func cut(text string) int {
	for _, marks := range [][]string{{"\n", ". ", "? ", "! ", "。", "？", "！"}, {" ", "、", "，"}} {
		end := 0
		for _, mark := range marks {
			if i := strings.LastIndex(text[:passageSize], mark); i >= 0 {
				end = max(end, i+len(mark))
			}
		}
		if end > passageSize/4 {
			return end
		}
	}
	end := passageSize
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return end
}
