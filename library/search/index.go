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
	"iter"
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
// may search it at once, provided that none is changing it.
type Index struct {
	fields   []field
	docs     int
	terms    map[string]*postings // by stem
	spelling map[string]*postings // by word as written, so that each is stemmed once
	closed   bool                 // to terms other than those that it has
	initials [256]bool            // of those terms; a word and its stem begin alike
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

// Only makes an empty index ignore all but the given terms, and returns it. An
// index for one known question then costs little memory, and scores the same.
func (ix *Index) Only(terms ...string) *Index {
	for _, term := range terms {
		ix.terms[term] = &postings{}
		if term != "" {
			ix.initials[term[0]] = true
		}
	}
	ix.closed = true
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
			for word := range Words(texts[i]) {
				if p := ix.postingsOf(word); p != nil {
					p.add(uint32(doc), uint16(i))
				}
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
	if ix.closed && !ix.initials[word[0]] {
		return nil
	} else if p, ok := ix.spelling[word]; ok {
		return p
	}
	word = strings.Clone(word) // or the key would keep its whole document alive
	term := Term(word)
	p, ok := ix.terms[term]
	if !ok && !ix.closed {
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
	for _, term := range queryTerms(query) {
		rarity := ix.Rarity(term)
		for doc, strength := range ix.Matches(term) {
			scores[doc] += rarity * strength
		}
	}
	return Best(scores, limit, keep)
}

// Best ranks the documents that score above zero, as Search does. It serves
// callers that build scores of their own from Rarity and Matches.
func Best(scores []float64, limit int, keep func(doc int) bool) []Hit {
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

// Matches yields each document that holds a term, in order, with how strongly
// it does so: from 0 towards 1, and about 0.45 for one ordinary mention.
func (ix *Index) Matches(term string) iter.Seq2[int, float64] {
	return func(yield func(int, float64) bool) {
		list, frequency := ix.lookup(term).list, 0.0
		for i, at := range list {
			f := &ix.fields[at.field]
			relativeLength := float64(f.lengths[at.doc]) * float64(ix.docs) / f.total
			frequency += f.weight * float64(at.count) / (1 - lengthShare + lengthShare*relativeLength)
			if i+1 < len(list) && list[i+1].doc == at.doc {
				continue
			}
			if !yield(int(at.doc), frequency/(saturation+frequency)) {
				return
			}
			frequency = 0
		}
	}
}

// Count returns the number of documents that hold a term.
func (ix *Index) Count(term string) int { return ix.lookup(term).docs }

// Rarity returns a term's inverse document frequency, in the form that stays
// positive however common the term is.
func (ix *Index) Rarity(term string) float64 {
	n := float64(ix.Count(term))
	return math.Log1p((float64(ix.docs) - n + 0.5) / (n + 0.5))
}

func (ix *Index) lookup(term string) postings {
	if p := ix.terms[term]; p != nil {
		return *p
	}
	return postings{}
}
