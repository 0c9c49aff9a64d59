package search

import (
	"slices"
	"strings"
)

// functionWords frame a question in English without saying what it is about.
// The single letters and pairs are what an apostrophe leaves behind.
const functionWords = " a about am an and any are aren as at be been being but by can could d did didn do does " +
	"doesn don for from had has have he her him his how i if in into is isn it its ll m may me might my of on or " +
	"our re s shall she should so some t than that the their them then there these they this those to us ve was " +
	"we were what when where which while who whom whose why will with won would you your "

// IsFunctionWord reports whether one of Words is of the kind that Search leaves
// out of a query, such as "the" or "how".
func IsFunctionWord(word string) bool {
	return strings.Contains(functionWords, " "+word+" ")
}

// queryTerms returns the distinct terms of a query. Function words are left
// out, unless the query has no others.
func queryTerms(query string) []string {
	all := slices.Collect(Words(query))
	terms := slices.DeleteFunc(slices.Clone(all), IsFunctionWord)
	if len(terms) == 0 {
		terms = all
	}
	for i, word := range terms {
		terms[i] = Term(word)
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}
