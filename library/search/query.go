package search

import (
	"slices"
	"strings"
)

// functionWords frame a question in English without saying what it is about.
// The single letters and pairs are what an apostrophe leaves behind.
const functionWords = ` a about am an and any are as at be been being but by can could d did do does
 doesn don for from had has have he her his how i if in into is isn it its ll m may me might my of on or our re s
 shall she should so some t than that the their them then there these they this those to us ve was we were
 what when where which while who whom whose why will with would you your `

func isFunctionWord(word string) bool {
	return slices.Contains(strings.Fields(functionWords), word)
}

// QueryTerms returns the distinct terms of a query. Function words are left
// out, unless the query has no others.
func QueryTerms(query string) []string {
	all := slices.Collect(words(query))
	terms := slices.DeleteFunc(slices.Clone(all), isFunctionWord)
	if len(terms) == 0 {
		terms = all
	}
	for i, word := range terms {
		terms[i] = stem(word)
	}
	slices.Sort(terms)
	return slices.Compact(terms)
}
