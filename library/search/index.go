// Package search ranks documents against a query, for skill search and for
// deep research alike.
//
// The score is BM25F (Robertson and Zaragoza, "The Probabilistic Relevance
// Framework: BM25 and Beyond", 2009): each field is normalised by its own
// length and weighted before a term's frequency saturates. The same documents
// and query always give the same hits; ties go to the document added first.
package search

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// BM25's customary parameters.
const (
	saturation  = 1.2  // k1: how soon repeating a term stops helping
	lengthShare = 0.75 // b: how much a long field is discounted
)

// Index holds the terms of documents, not their text. Any number of goroutines
// may search it at once, provided that none is adding to it.
type Index struct {
	fields   []field
	docs     int
	terms    map[string]*postings // by stem
	spelling map[string]*postings // by word as written, so that each is stemmed once
}

type field struct {
	weight  float64
	lengths []uint32 // in words, by document
	total   float64
}

// postings lists where a term occurs, by document and then by field.
type postings struct {
	list []posting
	docs int
}

type posting struct {
	doc          uint32
	field, count uint16
}

// Hit is a document that holds at least one term of a query.
type Hit struct {
	Doc   int     // its number, as Add returned it
	Score float64 // above zero; comparable only within one search
}

// NewIndex returns an empty index whose documents have one field per weight.
// A word in a field of weight 3 counts as three in a field of weight 1.
func NewIndex(weights ...float64) *Index {
	ix := &Index{terms: map[string]*postings{}, spelling: map[string]*postings{}}
	for _, weight := range weights {
		ix.fields = append(ix.fields, field{weight: weight})
	}
	return ix
}

// Add indexes a document, given as one text per field, and returns its number.
// Documents are numbered from zero. Fields left off the end are empty.
func (ix *Index) Add(texts ...string) int {
	doc := ix.docs
	ix.docs++
	for i := range ix.fields {
		var length uint32
		if i < len(texts) {
			for word := range words(texts[i]) {
				ix.postingsOf(word).add(uint32(doc), uint16(i))
				length++
			}
		}
		f := &ix.fields[i]
		f.lengths = append(f.lengths, length)
		f.total += float64(length)
	}
	return doc
}

func (ix *Index) postingsOf(word string) *postings {
	if p, ok := ix.spelling[word]; ok {
		return p
	}
	word = strings.Clone(word) // or the key would keep its whole document alive
	term := stem(word)
	p, ok := ix.terms[term]
	if !ok {
		p = &postings{}
		ix.terms[term] = p
	}
	ix.spelling[word] = p
	return p
}

func (p *postings) add(doc uint32, field uint16) {
	last := len(p.list) - 1
	switch {
	case last < 0 || p.list[last].doc != doc:
		p.docs++
	case p.list[last].field == field:
		if p.list[last].count < math.MaxUint16 {
			p.list[last].count++
		}
		return
	}
	p.list = append(p.list, posting{doc: doc, field: field, count: 1})
}

// Search returns the best hits for a query, best first, and at most limit of
// them if limit is positive. Documents that keep refuses do not count against
// the limit. keep may be nil; it is asked about hits in rank order, only until
// the limit is reached.
func (ix *Index) Search(query string, limit int, keep func(doc int) bool) []Hit {
	scores := make([]float64, ix.docs)
	for _, term := range QueryTerms(query) {
		if p, ok := ix.terms[term]; ok {
			ix.score(p, scores)
		}
	}
	var hits []Hit
	for doc, score := range scores {
		if score > 0 {
			hits = append(hits, Hit{Doc: doc, Score: score})
		}
	}
	slices.SortFunc(hits, func(a, b Hit) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), a.Doc-b.Doc)
	})
	kept := hits[:0]
	for _, hit := range hits {
		if limit > 0 && len(kept) == limit {
			break
		}
		if keep == nil || keep(hit.Doc) {
			kept = append(kept, hit)
		}
	}
	return kept
}

// score adds one term's share to the score of each document that holds it.
func (ix *Index) score(p *postings, scores []float64) {
	rarity := ix.rarity(p.docs)
	frequency := 0.0
	for i, at := range p.list {
		f := &ix.fields[at.field]
		relativeLength := float64(f.lengths[at.doc]) * float64(ix.docs) / f.total
		frequency += f.weight * float64(at.count) / (1 - lengthShare + lengthShare*relativeLength)
		if i+1 == len(p.list) || p.list[i+1].doc != at.doc {
			scores[at.doc] += rarity * frequency / (saturation + frequency)
			frequency = 0
		}
	}
}

// rarity is the inverse document frequency of a term that n documents hold, in
// the form that stays positive however common the term is.
func (ix *Index) rarity(n int) float64 {
	return math.Log1p((float64(ix.docs-n) + 0.5) / (float64(n) + 0.5))
}

// Coverage returns the share of a query's terms, weighted by rarity, that a
// document holds.
func (ix *Index) Coverage(query string, doc int) float64 {
	var held, all float64
	for _, term := range QueryTerms(query) {
		p := cmp.Or(ix.terms[term], &postings{})
		all += ix.rarity(p.docs)
		if slices.ContainsFunc(p.list, func(at posting) bool { return int(at.doc) == doc }) {
			held += ix.rarity(p.docs)
		}
	}
	return held / all
}
