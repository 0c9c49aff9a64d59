package research

import (
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/kraal/kraal/internal/problem"
	"github.com/kraal/kraal/library/search"
)

const maxQuestionSize = 8 << 10

var (
	// framing is how Chinese and Japanese ask, whatever the subject. Japanese
	// writes most of its grammar in hiragana, so that goes too.
	framing = pattern(`为什么|為什麼|是什么|什么|什麼|怎么样|怎么办|怎么|怎麼|怎样|怎樣|如何|是否|能否|能不能|可不可以|有没有|可以|应该|應該|` +
		`需要|才能|哪些|哪里|哪个|多少|多久|请问|請問|我们|时候|一个|一下|方法|[的了吗嗎呢吧是在和把被让我你它谁有都会能要里]|教えて|何|\p{Hiragana}+`)
	// capitalised finds a name: a word with a capital that no sentence's start explains.
	capitalised = pattern(`[^.?!:\s]\s+(\p{Lu}[\pL\d]+)|([\pL\d]+\p{Lu}[\pL\d]*)`)
)

// question is what a passage must speak of to be evidence.
type question []keyword

type keyword struct {
	word      string   // as asked, but folded
	term      string   // as indexed
	alike     []string // terms that may stand for it
	weight    float64  // how much it says of the subject
	ifUnknown float64  // multiplies the weight if no source uses it
}

func (k keyword) terms() []string { return append([]string{k.term}, k.alike...) }

func parseQuestion(asked string) (question, error) {
	if len(asked) > maxQuestionSize {
		return nil, problem.New(problem.TooLarge, "the question is longer than %d KiB", maxQuestionSize>>10).
			WithHint("ask one thing, and give the background as an input")
	}
	words := slices.DeleteFunc(slices.Collect(search.Words(framing().ReplaceAllString(asked, " "))), search.IsFunctionWord)
	if len(words) == 0 {
		words = slices.Collect(search.Words(asked))
	}
	if len(words) == 0 {
		return nil, problem.New(problem.Invalid, "there is no question to research").
			WithHint(`give it as the job's task: kraal run --template deep-research --input docs "QUESTION"`)
	}
	english, names := newLexicon(), namesIn(asked)
	var q question
	for _, word := range words {
		k := keyword{word: word, term: search.Term(word), alike: english.alike(word), weight: 1, ifUnknown: 1}
		switch first, size := utf8.DecodeRuneInString(word); {
		case english.isEveryday(k.term):
			k.weight, k.ifUnknown = 0.4, 0.5
		case unicode.Is(unicode.Han, first) && size < len(word):
			k.ifUnknown = 0.3 // the pair may well straddle two words
		case isWide(first):
			k.weight, k.ifUnknown = 0.4, 0.9 // a piece of a word
		case slices.Contains(names, k.term):
			k.ifUnknown = 2 // no other word could stand for it
		}
		if !slices.ContainsFunc(q, func(other keyword) bool { return other.term == k.term }) {
			q = append(q, k)
		}
	}
	return q, nil
}

// namesIn returns the terms of the names in a question. One in capitals or in
// title case throughout gives no sign of which words those are.
func namesIn(asked string) []string {
	var names []string
	for _, m := range capitalised().FindAllStringSubmatch(asked, -1) {
		names = append(names, termsOf(m[1]+m[2])...)
	}
	if slices.ContainsFunc(names, search.IsFunctionWord) {
		return nil
	}
	return names
}

func (q question) terms() []string {
	var terms []string
	for _, k := range q {
		terms = append(terms, k.terms()...)
	}
	return terms
}
