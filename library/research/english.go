package research

import (
	_ "embed"
	"slices"
	"strings"

	"github.com/kraal/kraal/library/search"
)

var (
	//go:embed english/everyday.txt
	everydayWords string
	//go:embed english/synonyms.txt
	synonymLines string
)

// lexicon is the little that research knows of English beyond its stems.
type lexicon struct {
	everyday, synonyms [][]string // lines of terms
}

func newLexicon() lexicon {
	return lexicon{everyday: termLines(everydayWords), synonyms: termLines(synonymLines)}
}

func termLines(list string) [][]string {
	var lines [][]string
	for line := range strings.Lines(list) {
		if !strings.HasPrefix(line, "#") {
			lines = append(lines, termsOf(line))
		}
	}
	return lines
}

func termsOf(text string) []string {
	var terms []string
	for word := range search.Words(text) {
		terms = append(terms, search.Term(word))
	}
	return terms
}

func (l lexicon) isEveryday(term string) bool {
	return slices.ContainsFunc(l.everyday, func(line []string) bool { return slices.Contains(line, term) })
}

// alike returns the other terms that may stand for a word: its synonyms, and
// its spelling on the other side of the Atlantic.
func (l lexicon) alike(word string) []string {
	own := search.Term(word)
	var terms []string
	for _, line := range l.synonyms {
		if slices.Contains(line, own) {
			terms = append(terms, line...)
		}
	}
	for _, pair := range [][2]string{{"ise", "ize"}, {"isi", "izi"}, {"isa", "iza"}, {"yse", "yze"}, {"our", "or"}, {"ence", "ense"}} {
		for side, ending := range pair {
			if i := strings.LastIndex(word, ending); i >= 3 {
				terms = append(terms, search.Term(word[:i]+pair[1-side]+word[i+len(ending):]))
			}
		}
	}
	slices.Sort(terms)
	return slices.DeleteFunc(slices.Compact(terms), func(term string) bool { return term == own })
}
