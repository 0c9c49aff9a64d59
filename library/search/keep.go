package search

import (
	"cmp"
	"maps"
	"slices"
)

// Keep drops all but the given documents, and numbers those anew in the order
// given. The index then ranks as one to which only they were added, in that
// order, but no text is read again.
func (ix *Index) Keep(docs []int) {
	places := make([]uint32, ix.docs) // from 1, so that 0 is none
	for i, doc := range docs {
		places[doc] = uint32(i + 1)
	}
	ix.docs = len(docs)
	for i := range ix.fields {
		f := &ix.fields[i]
		before := f.lengths
		f.lengths, f.total = make([]uint32, len(docs)), 0
		for j, doc := range docs {
			f.lengths[j] = before[doc]
			f.total += float64(before[doc])
		}
	}
	for _, p := range ix.terms {
		p.renumber(places)
	}
	if !ix.closed {
		unused := func(_ string, p *postings) bool { return p.docs == 0 }
		maps.DeleteFunc(ix.terms, unused)
		maps.DeleteFunc(ix.spelling, unused)
	}
}

func (p *postings) renumber(places []uint32) {
	kept, sorted, last := p.list[:0], true, uint32(0)
	p.docs = 0
	for _, at := range p.list {
		place := places[at.doc]
		if place == 0 {
			continue
		} else if place != last {
			p.docs++
		}
		at.doc = place - 1
		kept, sorted, last = append(kept, at), sorted && place >= last, place
	}
	if p.list = kept; !sorted {
		slices.SortStableFunc(kept, func(a, b posting) int { return cmp.Compare(a.doc, b.doc) })
	}
}
