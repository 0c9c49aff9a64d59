package search

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/blevesearch/snowballstem"
	"github.com/blevesearch/snowballstem/english"
	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// class says how a character takes part in words.
type class int

const (
	separator class = iota
	spaced          // a letter or digit of a script that puts spaces between words
	han
	hiragana
	katakana
	syllabic // Korean, and the scripts of South-East Asia that use no spaces
)

func classOf(r rune) class {
	switch {
	case 'a' <= r && r <= 'z', '0' <= r && r <= '9':
		return spaced
	case r < utf8.RuneSelf:
		return separator
	case unicode.Is(unicode.Han, r):
		return han
	case unicode.Is(unicode.Hiragana, r):
		return hiragana
	case unicode.Is(unicode.Katakana, r), r == 'ー':
		return katakana
	case unicode.In(r, unicode.Hangul, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar):
		return syllabic
	case unicode.In(r, unicode.Letter, unicode.Number, unicode.Mark):
		return spaced
	}
	return separator
}

// fold erases the differences that a searcher does not mean: letter case,
// width, ligatures, accents, and the invisible characters of typesetting.
func fold(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	return norm.NFC.String(strings.Map(func(r rune) rune {
		// Only the accents of European scripts go. The marks of kana, for one,
		// tell words apart.
		if 0x300 <= r && r <= 0x36f || r == '\u00ad' || unicode.Is(unicode.Variation_Selector, r) {
			return -1
		}
		return r
	}, cases.Fold().String(norm.NFKD.String(text))))
}

// runs yields the longest stretches of folded text that are of one class.
func runs(text string) iter.Seq2[string, class] {
	return func(yield func(string, class) bool) {
		start, current := 0, separator
		for i, r := range text {
			if next := classOf(r); next != current {
				if current != separator && !yield(text[start:i], current) {
					return
				}
				start, current = i, next
			}
		}
		if current != separator {
			yield(text[start:], current)
		}
	}
}

// Words yields what is indexed of a text. Where a script does not mark the
// ends of words, every pair of neighbouring characters stands in for one, and
// so does each Chinese character, since one alone is often a word.
func Words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for run, class := range runs(fold(text)) {
			if class == spaced || utf8.RuneCountInString(run) == 1 {
				if !yield(run) {
					return
				}
				continue
			}
			previous := -1
			for i, r := range run {
				end := i + utf8.RuneLen(r)
				if class == han && !yield(run[i:end]) || previous >= 0 && !yield(run[previous:end]) {
					return
				}
				previous = i
			}
		}
	}
}

// Term returns what one of Words is indexed under: its stem by the English
// Snowball algorithm, which leaves words of other scripts as they are.
func Term(word string) string {
	if len(word) > 3 && !strings.ContainsAny(word, "aeiouy") {
		return strings.TrimSuffix(word, "s") // Snowball knows no plurals such as PDFs
	}
	env := snowballstem.NewEnv(word)
	english.Stem(env)
	return env.Current()
}
